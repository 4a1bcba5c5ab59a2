#include "formats/files/avro/block.h"

#include "formats/codecs/compress.h"
#include "formats/codecs/decoder.h"
#include "formats/codecs/snappy.h"
#include "formats/files/avro/wire.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <snappy-c.h>
#include <stdlib.h>

/* Snappy's longest copy makes 64 bytes from 3. */
enum { CHECKSUM_BYTES = 4, SNAPPY_BEST_RATIO = 22 };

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
        plain->size += room - state->avail_out;
        /* With room left over, it can only have run out of input. */
        outcome = is_well && state->block_state == ISAL_BLOCK_FINISH ? UNPACKED
                  : is_well && !state->avail_out                     ? GOING_ON
                                                                     : DAMAGED;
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

/* The block is what a compressed file would hold. */
static enum outcome unpack_as_file(struct avro_unpacker *unpacker, const struct codec *codec,
                                   struct text packed)
{
    struct buffer *plain = &unpacker->plain;
    struct error fault = {0};
    if (!unpacker->reader && codec->decode(NULL, NULL, &unpacker->reader, &fault) < 0)
        return NO_MEMORY;
    decoder_restart(unpacker->reader, packed);
    enum outcome outcome;
    for (size_t room; (outcome = make_room(plain, &room)) == GOING_ON;) {
        ssize_t got =
            unpacker->reader->read(unpacker->reader, plain->data + plain->size, room, &fault);
        if (got <= 0)
            return !got ? UNPACKED : got == -ENOMEM ? NO_MEMORY : DAMAGED;
        plain->size += (size_t)got;
    }
    return outcome;
}

static enum outcome unpack(struct avro_unpacker *unpacker, struct text packed)
{
    static const struct codec *const codecs[] = {
        [CODEC_ZSTANDARD] = &zstd_codec, [CODEC_BZIP2] = &bzip2_codec, [CODEC_XZ] = &xz_codec};
    unpacker->plain.size = 0;
    if (unpacker->codec == CODEC_DEFLATE)
        return unpack_deflate(unpacker, packed);
    return unpacker->codec == CODEC_SNAPPY
               ? unpack_snappy(&unpacker->plain, packed)
               : unpack_as_file(unpacker, codecs[unpacker->codec], packed);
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
    if (unpacker->reader)
        unpacker->reader->close(unpacker->reader);
}

void avro_block_append(struct buffer *out, uint32_t records, struct text plain, const char *sync)
{
    size_t start = out->size, head_bytes = 2 * (size_t)VARINT_MAX_BYTES;
    /* The size comes first, but is known last. */
    buffer_fill(out, 0, head_bytes);
    snappy_append(out, plain);
    if (!buffer_reserve(out, CHECKSUM_BYTES + AVRO_SYNC_BYTES) || out->failed)
        return;
    size_t size = out->size - start - head_bytes;
    char *to =
        wire_put_long(wire_put_long(out->data + start, records), (int64_t)size + CHECKSUM_BYTES);
    memmove(to, out->data + start + head_bytes, size);
    buffer_commit(out, mempcpy(store_u32(to + size, checksum(plain)), sync, AVRO_SYNC_BYTES));
}
