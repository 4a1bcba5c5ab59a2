/* Integers as blocks of bit-packed differences: the encoding DELTA_BINARY_PACKED. */
#pragma once

#include "engine/base/bytes.h"

struct delta {
    struct text rest;
    uint64_t parts_per_block, per_part; /* a part is what the format calls a miniblock */
    uint64_t left, left_in_part, parts_left;
    uint64_t last, least_step;
    bool is_at_first;
    const char *widths, *packed;
};

/* These are false for damage. The bytes are followed by slack. */
bool delta_begin(struct delta *delta, struct text bytes);
bool delta_take(struct delta *delta, size_t count, int64_t *out);
/* Finds the bytes that follow all the numbers. */
bool delta_find_end(struct delta delta, struct text *out);
