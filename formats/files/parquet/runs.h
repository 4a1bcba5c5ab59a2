/* Levels and a dictionary's codes: runs of one number, and runs of numbers that are bit-packed. */
#pragma once

#include "engine/base/buffer.h"

/* Set the first two; the rest starts zeroed. The bytes are followed by slack. */
struct runs {
    struct text rest;
    unsigned bits;
    uint64_t left;      /* in this run */
    const char *packed; /* NULL in a run of `number` */
    uint64_t taken;
    int64_t number;
};

/* False if they are too few. */
bool runs_take(struct runs *runs, size_t count, int64_t *out);
/* Takes the next `count`, if they are all `number` and that is quick to tell. */
bool runs_take_same(struct runs *runs, size_t count, int64_t number);

/* `numbers` has room for seven more. */
void runs_append(struct buffer *out, uint16_t *numbers, size_t count, unsigned bits);

static inline unsigned bits_for(uint64_t greatest)
{
    return greatest ? 64 - (unsigned)__builtin_clzll(greatest) : 0;
}
