/* Pairs the fields of a given schema with a result's columns. */
#pragma once

#include "engine/io/sink.h"
#include "formats/files/avro/types.h"

#define NO_COLUMN UINT32_MAX

/*
 * Sets columns[field] for each field of the schema, which is a record. Fails if a column has no
 * field, or if a field has no column and cannot do without.
 */
int avro_match_columns(const struct sink *sink, const struct avro_types *types, uint32_t *columns,
                       struct error *err);
