#include "engine/io/range_hasher.h"

#include "engine/base/hash_stream.h"

#include <stdlib.h>

struct witness {
    struct hash_stream *hash; /* of `open` */
    struct extent open;
    struct buffer closed;
};

struct witness *witness_new(void)
{
    struct witness *witness = calloc(1, sizeof *witness);
    if (witness && (witness->hash = hash_stream_new()))
        return witness;
    free(witness);
    return NULL;
}

static void close_extent(struct witness *witness)
{
    struct extent *open = &witness->open;
    if (open->begin == open->end)
        return;
    uint128 hash = hash_stream_take(witness->hash);
    buffer_append(
        &witness->closed,
        &(struct extent){open->begin, open->end, {(uint64_t)hash, (uint64_t)(hash >> 64)}},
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
    }
    size_t known = MIN(open->end - offset, bytes.size);
    hash_stream_add(witness->hash, (struct text){bytes.data + known, bytes.size - known});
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
    if (!witness)
        return;
    buffer_free(&witness->closed);
    hash_stream_free(witness->hash);
    free(witness);
}
