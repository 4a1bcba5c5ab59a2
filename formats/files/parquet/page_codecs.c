#include "formats/files/parquet/page_codecs.h"

#include <brotli/decode.h>
#include <errno.h>
#include <isa-l/igzip_lib.h>
#include <lz4.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <zstd.h>

/* A page may have several members. */
static bool inflate_members(struct inflate_state *state, struct text packed, char *to, size_t size)
{
    while (packed.size) {
        isal_inflate_init(state);
        state->crc_flag = *packed.data == '\x1f' ? ISAL_GZIP : ISAL_ZLIB;
        state->next_in = (uint8_t *)packed.data;
        state->avail_in = (uint32_t)packed.size;
        state->next_out = (uint8_t *)to;
        state->avail_out = (uint32_t)size;
        if (isal_inflate(state) != ISAL_DECOMP_OK || state->block_state != ISAL_BLOCK_FINISH)
            return false;
        packed = (struct text){(const char *)state->next_in, state->avail_in};
        to = (char *)state->next_out;
        size = state->avail_out;
    }
    return !size;
}

static bool lz4_block(struct text packed, char *to, size_t size)
{
    return LZ4_decompress_safe(packed.data, to, (int)packed.size, (int)size) == (int)size;
}

/* Blocks that each start with their two sizes. */
static bool lz4_hadoop_blocks(struct text packed, char *to, size_t size)
{
    for (const char *sizes; (sizes = text_take(&packed, 8));) {
        size_t plain = __builtin_bswap32(load_u32(sizes)),
               stored = __builtin_bswap32(load_u32(sizes + 4));
        const char *block = text_take(&packed, stored);
        if (!block || plain > size || !lz4_block((struct text){block, stored}, to, plain))
            return false;
        to += plain;
        size -= plain;
    }
    return !size && !packed.size;
}

int page_decompress(struct page_codecs *codecs, enum page_codec codec, struct text packed, char *to,
                    size_t size)
{
    size_t made = size;
    bool is_whole;
    switch (codec) {
    case PAGE_SNAPPY:
        is_whole = snappy_uncompress(packed.data, packed.size, to, &made) == SNAPPY_OK;
        break;
    case PAGE_GZIP:
        if (!codecs->inflater && !(codecs->inflater = malloc(sizeof *codecs->inflater)))
            return -ENOMEM;
        is_whole = inflate_members(codecs->inflater, packed, to, size);
        break;
    case PAGE_BROTLI:
        is_whole = BrotliDecoderDecompress(packed.size, (const uint8_t *)packed.data, &made,
                                           (uint8_t *)to) == BROTLI_DECODER_RESULT_SUCCESS;
        break;
    case PAGE_ZSTD:
        if (!codecs->zstd && !(codecs->zstd = ZSTD_createDCtx()))
            return -ENOMEM;
        is_whole = !ZSTD_isError(
            made = ZSTD_decompressDCtx(codecs->zstd, to, size, packed.data, packed.size));
        break;
    case PAGE_HADOOP_LZ4:
    case PAGE_LZ4:
        /* Some writers gave the first number to a bare block. */
        is_whole = (codec == PAGE_HADOOP_LZ4 && lz4_hadoop_blocks(packed, to, size)) ||
                   lz4_block(packed, to, size);
        break;
    default:
        return -ENOTSUP;
    }
    return is_whole && made == size ? 0 : -EINVAL;
}

void page_codecs_free(struct page_codecs *codecs)
{
    ZSTD_freeDCtx(codecs->zstd);
    free(codecs->inflater);
}
