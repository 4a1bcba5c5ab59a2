/* From the values that a leaf stores to those that they stand for. */
#pragma once

#include "engine/vectors/vector.h"
#include "formats/files/parquet/decode.h"

struct conversion {
    const struct node *leaf;
    unsigned dialect; /* of its text */
    bool has_old_calendar;
    struct text name; /* for messages */
};

/*
 * `flags` is NULL, or has ROW_MISSING for each null, whose value is 0 or empty. The vector may
 * borrow the arrays of `values`. What stands for no value becomes a failed one.
 */
const struct vector *leaf_convert(const struct conversion *conversion, struct stored_values values,
                                  const uint8_t *flags, uint32_t count, struct arena *arena);
