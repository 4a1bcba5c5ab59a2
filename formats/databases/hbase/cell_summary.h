/* What a set of cells comes to, in whatever order they are counted. */
#pragma once

#include "engine/base/bytes.h"
#include "engine/base/hash.h"

/* Starts zeroed. */
struct cell_summary {
    uint64_t digest;        /* of each cell's row and column */
    uint64_t largest_bytes; /* of a cell's row, column and value together */
};

static inline uint64_t row_key_hash(struct text key)
{
    return XXH3_64bits(key.data, key.size);
}

static inline uint64_t cell_digest(uint64_t key_hash, struct text column)
{
    return XXH3_64bits_withSeed(column.data, column.size, key_hash);
}

static inline void cell_summary_add(struct cell_summary *into, struct cell_summary other)
{
    into->digest += other.digest;
    into->largest_bytes = MAX(into->largest_bytes, other.largest_bytes);
}
