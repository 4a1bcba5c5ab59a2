/* Rows of a few 64-bit words each, ordered by the first. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct tuples {
    uint64_t *words;
    size_t count, width;
};

/* Stable. `spare` has room for as many. */
void tuples_sort(struct tuples tuples, uint64_t *spare);
/* How many of the sorted tuples are below `key`. */
size_t tuples_rank(struct tuples tuples, uint64_t key);
