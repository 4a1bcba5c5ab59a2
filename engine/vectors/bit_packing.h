/*
 * Up to BATCH_ROWS integers, each as its distance from the least, in as few bits as all need.
 *
 * The bytes are the number of bits (1), the least (a zigzag varint), and the distances one after
 * another, lowest bit first. One of more than 56 bits takes 64.
 */
#pragma once

#include "engine/vectors/batch.h"

struct int_range {
    int64_t least, greatest;
};

/* In these, a row whose flag is not 0 is left out, and unpacks as 0. `flags` may be NULL. */

/* With no rows, the least is above the greatest. */
struct int_range int_range_of(const int64_t *values, const uint8_t *flags, uint32_t count);
/* Takes the range that int_range_of() gave. */
void bits_pack(struct buffer *out, const int64_t *values, const uint8_t *flags, uint32_t count,
               struct int_range range);
/*
 * Of the `count` values, it gives those of `rows`, which `flags` are for, and moves `from` on.
 * False if the bytes are too few, or make no sense.
 */
bool bits_unpack(struct text *from, const uint8_t *flags, uint32_t count, struct selection rows,
                 int64_t *out);
/* Bare numbers of up to 64 bits, lowest bit first, from the `first`. The bytes have slack. */
void bits_unpack_range(const char *bytes, unsigned bits, size_t first, size_t count, int64_t *out);
