/* Has avro-c parse a schema. */
#pragma once

#include "formats/avro/types.h"

#include <avro/schema.h>
#include <jansson.h>

/* The result has the structure of `json`, though under NAMES_ANY not its names. */
int avro_parse_json(const json_t *json, enum avro_naming naming, avro_schema_t *out,
                    struct error *err);
void avro_parse_free(avro_schema_t parsed);
