#include "formats/files/avro/block.h"

#include "formats/files/avro/snappy.h"
#include "formats/files/avro/wire.h"

#include <bzlib.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <zstd.h>

/* Snappy's longest copy makes 64 bytes from 3. */
enum { CHECKSUM_BYTES = 4, SNAPPY_BEST_RATIO = 22, XZ_MEMORY_LIMIT = 128 << 20 };

enum outcome { UNPACKED, DAMAGED, TOO_LONG, NO_MEMORY, GOING_ON };

static const char *const NAMES[] = {"null", "deflate", "snappy", "zstandard", "bzip2", "xz"};

bool avro_codec_find(struct text name, enum avro_codec *out)
{
    for (*out = 0; *out < COUNT_OF(NAMES); ++*out)
        if (text_is(name, NAMES[*out]))
            return true;
    return false;
}

const char *avro_codec_name(enum avro_codec codec)
{
    return NAMES[codec];
}

static uint32_t checksum(struct text plain)
{
    return __builtin_bswap32(crc32_gzip_refl(0, (const uint8_t *)plain.data, plain.size));
}

/* Memory follows the bytes that really come, never a size that the block declares. */
static enum outcome make_room(struct buffer *plain, size_t *room)
{
    if (plain->size > AVRO_BLOCK_LIMIT)
        return TOO_LONG;
    *room = MIN(MAX(plain->size, 128 * KIB), AVRO_BLOCK_LIMIT + 1 - plain->size);
    return buffer_reserve(plain, *room) ? GOING_ON : NO_MEMORY;
}

/* After one call to a library: with room left over, it can only have run out of input. */
static enum outcome account(struct buffer *plain, size_t room, size_t room_left, bool has_ended,
                            bool is_well)
{
    plain->size += room - room_left;
    return has_ended ? UNPACKED : is_well && !room_left ? GOING_ON : DAMAGED;
}

static enum outcome unpack_deflate(struct avro_unpacker *unpacker, struct text packed)
{
    struct buffer *plain = &unpacker->plain;
    if (!unpacker->inflater && !(unpacker->inflater = malloc(sizeof *unpacker->inflater)))
        return NO_MEMORY;
    struct inflate_state *state = unpacker->inflater;
    isal_inflate_init(state);
    state->next_in = (uint8_t *)packed.data;
    state->avail_in = (uint32_t)packed.size;
    enum outcome outcome = GOING_ON;
    for (size_t room; outcome == GOING_ON && (outcome = make_room(plain, &room)) == GOING_ON;) {
        state->next_out = (uint8_t *)plain->data + plain->size;
        state->avail_out = (uint32_t)room;
        bool is_well = isal_inflate(state) == ISAL_DECOMP_OK;
        outcome = account(plain, room, state->avail_out,
                          is_well && state->block_state == ISAL_BLOCK_FINISH, is_well);
    }
    return outcome;
}

static enum outcome unpack_snappy(struct buffer *plain, struct text packed)
{
    size_t size = 0, packed_size = packed.size - MIN(packed.size, CHECKSUM_BYTES);
    if (snappy_uncompressed_length(packed.data, packed_size, &size) != SNAPPY_OK ||
        size > packed_size * SNAPPY_BEST_RATIO)
        return DAMAGED;
    if (size > AVRO_BLOCK_LIMIT)
        return TOO_LONG;
    if (!buffer_reserve(plain, size + 1))
        return NO_MEMORY;
    if (snappy_uncompress(packed.data, packed_size, plain->data, &size) != SNAPPY_OK)
        return DAMAGED;
    plain->size = size;
    return checksum(buffer_text(plain)) == load_u32(packed.data + packed_size) ? UNPACKED : DAMAGED;
}

static enum outcome unpack_zstandard(struct avro_unpacker *unpacker, struct text packed)
{
    struct buffer *plain = &unpacker->plain;
    if (!unpacker->zstd && !(unpacker->zstd = ZSTD_createDCtx()))
        return NO_MEMORY;
    ZSTD_inBuffer in = {packed.data, packed.size, 0};
    enum outcome outcome = GOING_ON;
    for (size_t room; outcome == GOING_ON && (outcome = make_room(plain, &room)) == GOING_ON;) {
        ZSTD_outBuffer out = {plain->data + plain->size, room, 0};
        size_t result;
        do /* A block may hold several frames. */
            result = ZSTD_decompressStream(unpacker->zstd, &out, &in);
        while (!ZSTD_isError(result) && in.pos < in.size && out.pos < room);
        outcome = account(plain, room, room - out.pos, !result && in.pos == in.size,
                          !ZSTD_isError(result));
    }
    return outcome;
}

static enum outcome unpack_bzip2(struct buffer *plain, struct text packed)
{
    bz_stream stream = {.next_in = (char *)packed.data, .avail_in = (unsigned)packed.size};
    if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK)
        return NO_MEMORY;
    enum outcome outcome = GOING_ON;
    for (size_t room; outcome == GOING_ON && (outcome = make_room(plain, &room)) == GOING_ON;) {
        stream.next_out = plain->data + plain->size;
        stream.avail_out = (unsigned)room;
        int result = BZ2_bzDecompress(&stream);
        outcome = result == BZ_MEM_ERROR ? NO_MEMORY
                                         : account(plain, room, stream.avail_out,
                                                   result == BZ_STREAM_END, result == BZ_OK);
    }
    BZ2_bzDecompressEnd(&stream);
    return outcome;
}

static enum outcome unpack_xz(struct buffer *plain, struct text packed)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    if (lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0) != LZMA_OK)
        return NO_MEMORY;
    stream.next_in = (const uint8_t *)packed.data;
    stream.avail_in = packed.size;
    enum outcome outcome = GOING_ON;
    for (size_t room; outcome == GOING_ON && (outcome = make_room(plain, &room)) == GOING_ON;) {
        stream.next_out = (uint8_t *)plain->data + plain->size;
        stream.avail_out = room;
        lzma_ret result = lzma_code(&stream, LZMA_RUN);
        outcome = result == LZMA_MEM_ERROR ? NO_MEMORY
                                           : account(plain, room, stream.avail_out,
                                                     result == LZMA_STREAM_END, result == LZMA_OK);
    }
    lzma_end(&stream);
    return outcome;
}

static enum outcome unpack(struct avro_unpacker *unpacker, struct text packed)
{
    unpacker->plain.size = 0;
    switch (unpacker->codec) {
    case CODEC_DEFLATE:
        return unpack_deflate(unpacker, packed);
    case CODEC_SNAPPY:
        return unpack_snappy(&unpacker->plain, packed);
    case CODEC_ZSTANDARD:
        return unpack_zstandard(unpacker, packed);
    case CODEC_BZIP2:
        return unpack_bzip2(&unpacker->plain, packed);
    default:
        return unpack_xz(&unpacker->plain, packed);
    }
}

int avro_block_unpack(struct avro_unpacker *unpacker, struct text packed, struct text *plain,
                      struct error *err)
{
    *plain = packed;
    if (unpacker->codec == CODEC_NULL)
        return 0;
    switch (unpack(unpacker, packed)) {
    case UNPACKED:
        *plain = buffer_text(&unpacker->plain);
        return 0;
    case TOO_LONG:
        return error_set(err, EINVAL, TOO_LONG_BLOCK);
    case NO_MEMORY:
        return error_no_memory(err);
    default:
        return error_set(err, EINVAL, "the block is damaged: its %s data does not check out",
                         NAMES[unpacker->codec]);
    }
}

void avro_unpacker_free(struct avro_unpacker *unpacker)
{
    buffer_free(&unpacker->plain);
    free(unpacker->inflater);
    ZSTD_freeDCtx(unpacker->zstd);
}

void avro_block_append(struct buffer *out, uint32_t records, struct text plain, const char *sync)
{
    size_t size = avro_snappy_bound(plain.size);
    char *to = buffer_reserve(out, 2 * VARINT_MAX_BYTES + size + CHECKSUM_BYTES + AVRO_SYNC_BYTES);
    if (!to)
        return;
    /* The size comes first, but is known last. */
    char *packed = to + 2 * VARINT_MAX_BYTES;
    size = (size_t)(avro_snappy_put(packed, plain) - packed);
    to = wire_put_long(wire_put_long(to, records), (int64_t)size + CHECKSUM_BYTES);
    memmove(to, packed, size);
    to = store_u32(to + size, checksum(plain));
    buffer_commit(out, mempcpy(to, sync, AVRO_SYNC_BYTES));
}
