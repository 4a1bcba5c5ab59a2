/* The values that Avro's floats and logical types stand for. */
#pragma once

#include "engine/values/value.h"
#include "formats/files/avro/types.h"

/* The double with the fewest digits that reads back as this float, so that 1.1 stays 1.1. */
double avro_float_widen(float real);

/* These give VALUE_FAILED, with a reason that ends in a NUL, for what has no such value. */
struct value avro_logical_of_long(const struct avro_node *node, int64_t number,
                                  struct arena *arena);
struct value avro_logical_of_bytes(const struct avro_node *node, struct text bytes,
                                   struct arena *arena);
