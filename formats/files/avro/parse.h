/* Has avro-c parse a schema. */
#pragma once

#include "formats/files/avro/types.h"

#include <avro/schema.h>
#include <jansson.h>

/*
 * Runs inside a allocation guard, with which its arguments end. `parsed` has the structure of
 * `json`, though under NAMES_ANY not its names.
 */
typedef int avro_parse_taker(void *context, avro_schema_t parsed, const json_t *json);

/* Returns what `take` does. */
int avro_parse(struct text text, enum avro_naming naming, avro_parse_taker *take, void *context,
               struct error *err);
