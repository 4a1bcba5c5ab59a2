#include "engine/rows/witness.h"

#include <stdlib.h>

/* The library's own copy, which on x86 picks its vector code at run time. */
#define XXH_STATIC_LINKING_ONLY
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

struct witness {
    XXH3_state_t state; /* of `open` */
    struct extent open;
    struct buffer closed;
};

struct witness *witness_new(void)
{
    struct witness *witness = aligned_alloc(_Alignof(struct witness), sizeof *witness);
    if (witness)
        *witness = (struct witness){0};
    return witness;
}

static void close_extent(struct witness *witness)
{
    struct extent *open = &witness->open;
    if (open->begin == open->end)
        return;
    XXH128_hash_t hash = XXH3_128bits_digest(&witness->state);
    buffer_append(&witness->closed,
                  &(struct extent){open->begin, open->end, {hash.low64, hash.high64}},
                  sizeof *open);
}

void witness_see(struct witness *witness, uint64_t offset, struct text bytes)
{
    if (!witness || !bytes.size)
        return;
    struct extent *open = &witness->open;
    if (open->begin == open->end || offset < open->begin || offset > open->end) {
        close_extent(witness);
        open->begin = open->end = offset;
        XXH3_128bits_reset(&witness->state);
    }
    size_t known = MIN(open->end - offset, bytes.size);
    XXH3_128bits_update(&witness->state, bytes.data + known, bytes.size - known);
    open->end += bytes.size - known;
}

void witness_end(struct witness *witness, struct buffer *out)
{
    if (witness)
        close_extent(witness);
    if (out && witness) {
        buffer_append(out, &(struct evidence){BUFFER_COUNT(&witness->closed, struct extent)},
                      sizeof(struct evidence));
        buffer_append_text(out, buffer_text(&witness->closed));
    }
    if (out)
        out->failed |= !witness || witness->closed.failed;
    if (witness)
        buffer_free(&witness->closed);
    free(witness);
}
