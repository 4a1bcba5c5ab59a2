/* Hands a compressor blocks of one size, so that its output does not depend on the writes. */
#pragma once

#include "engine/io/codec.h"

struct packer {
    struct encoder base;
    struct output *stored;
    int (*pack)(struct packer *packer, bool is_last, struct error *err);
    size_t size;
    char block[256 << 10];
    char packed[256 << 10];
};

/* Allocates `size` zeroed bytes that start with a packer. The caller sets pack and base.close. */
void *packer_new(struct output *stored, size_t size, struct error *err);
/* Passes on the start of `packed`. */
int packer_store(struct packer *packer, size_t size, struct error *err);
