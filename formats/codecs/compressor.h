/*
 * Compresses blocks on the pool, a few at a time, and writes them in order. Each block is
 * compressed alone, so the bytes depend only on where the caller cuts.
 */
#pragma once

#include "engine/base/pool.h"
#include "engine/io/codec.h"

enum { COMPRESSOR_BLOCKS = 8 };

struct compressor_block {
    struct pool_job job;
    const struct compressor *compressor;
    struct buffer plain, packed;
    uint32_t records; /* for a format that counts them */
    bool is_last;
    void *state; /* compress()'s own, kept for a later block */
};

/* The caller sets the first five fields; the rest starts zeroed. One thread calls at a time. */
struct compressor {
    struct pool *pool; /* or NULL, to compress on the caller's thread */
    struct output *stored;
    /* Appends to `packed`, or sets its `failed` if memory runs out. */
    void (*compress)(struct compressor_block *block);
    void (*free_state)(void *state); /* optional */
    uint32_t block_count;            /* to use, if not all */
    uint64_t submitted, written;
    struct compressor_block blocks[COMPRESSOR_BLOCKS];
};

static inline uint32_t compressor_block_count(const struct compressor *compressor)
{
    return compressor->block_count ? compressor->block_count : COMPRESSOR_BLOCKS;
}

/* For `stored`: the block whose bytes it is being given. */
static inline struct compressor_block *compressor_last_written(struct compressor *compressor)
{
    return &compressor->blocks[(compressor->written - 1) % compressor_block_count(compressor)];
}

/* The block to fill. */
static inline struct compressor_block *compressor_next(struct compressor *compressor)
{
    return &compressor->blocks[compressor->submitted % compressor_block_count(compressor)];
}

/* Hands on the block that was filled. It may wait for an earlier one, and write that. */
int compressor_submit(struct compressor *compressor, struct error *err);
/* Writes all that was submitted. */
int compressor_drain(struct compressor *compressor, struct error *err);
void compressor_free(struct compressor *compressor);
