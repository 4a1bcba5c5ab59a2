/* Cuts what is written into blocks of one size, so that the result does not depend on the writes.
 */
#pragma once

#include "formats/codecs/compressor.h"

struct block_encoder {
    struct encoder base;
    struct compressor compressor;
    const struct block_encoder_ops *ops;
    uint32_t checksum;
    uint64_t plain_bytes;
};

struct block_encoder_ops {
    void (*compress)(struct compressor_block *block);
    void (*free_state)(void *state);
    /* The rest are optional. */
    struct text header;
    uint32_t (*add_to_checksum)(uint32_t checksum, struct text plain);
    int (*write_trailer)(struct block_encoder *encoder, struct error *err);
};

int block_encoder_open(const struct block_encoder_ops *ops, struct output *stored,
                       struct pool *pool, struct encoder **out, struct error *err);
