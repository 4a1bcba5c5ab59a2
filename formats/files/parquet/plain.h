/* Values as the plain encoding of a leaf's type. Nothing is rounded but a fraction, to a float. */
#pragma once

#include "engine/vectors/vector.h"
#include "formats/files/parquet/schema.h"

/* False if the value does not fit. */
bool plain_append(const struct node *leaf, struct value value, struct buffer *out,
                  struct arena *arena);
/*
 * The same for the rows that are not missing, or false with nothing done if some need a closer
 * look. It adds the bytes of each row's text to `row_bytes`.
 */
bool plain_append_all(const struct node *leaf, const struct vector *vector, uint32_t rows,
                      uint64_t *row_bytes, struct buffer *out, struct arena *arena);
