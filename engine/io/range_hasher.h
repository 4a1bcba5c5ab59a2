/*
 * Notes which stored bytes of a file were read, and their hash, while they are still in the
 * processor's cache. Whatever was made of them holds for as long as those bytes are the same.
 * One thread at a time.
 */
#pragma once

#include "engine/base/buffer.h"

struct extent {
    uint64_t begin, end;
    uint64_t hash[2];
};

/* What a witness leaves: this, and then its extents. */
struct evidence {
    uint64_t extent_count;
};

struct witness *witness_new(void); /* NULL if memory runs out, which the others accept */
void witness_see(struct witness *witness, uint64_t offset, struct text bytes);
/* Frees it, and appends its evidence to `out` if that is given. Without any, `out` fails. */
void witness_end(struct witness *witness, struct buffer *out);
