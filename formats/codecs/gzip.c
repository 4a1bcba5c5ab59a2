/* gzip, and the zlib streams of Hadoop's .deflate files, through ISA-L, which is two to three times
 * as fast as zlib. */
#include "formats/codecs/compress.h"
#include "formats/codecs/encoder.h"
#include "formats/codecs/members.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>

struct inflater {
    struct members base;
    struct inflate_state state;
    /* isal_inflate() can read a header itself, but loses its place if the bytes run out. */
    struct isal_gzip_header header;
    bool past_header;
    /* Bytes that ISA-L has read ahead. They may lie past the stream, so they stay in the input. */
    size_t ahead;
};

static bool has_magic(struct text start)
{
    return starts_with_magic(start, "\x1f\x8b", 2);
}

static bool begin(struct members *members)
{
    struct inflater *self = (struct inflater *)members;
    isal_inflate_init(&self->state);
    self->state.crc_flag = ISAL_GZIP_NO_HDR_VER;
    self->header = (struct isal_gzip_header){0};
    isal_gzip_header_init(&self->header);
    self->past_header = false;
    self->ahead = 0;
    return true;
}

static bool advance(struct members *members, struct member_step *step)
{
    struct inflater *self = (struct inflater *)members;
    struct inflate_state *state = &self->state;
    state->next_in = (uint8_t *)members->base.next + self->ahead;
    state->avail_in = (uint32_t)(members->base.available - self->ahead);
    state->next_out = (uint8_t *)step->to;
    state->avail_out = (uint32_t)step->room;
    int status = self->past_header ? ISAL_DECOMP_OK : isal_read_gzip_header(state, &self->header);
    if (status == ISAL_DECOMP_OK) {
        self->past_header = true;
        status = isal_inflate(state);
    }
    size_t taken = members->base.available - state->avail_in;
    self->ahead = MIN(taken, (size_t)MAX(state->read_in_length, 0) / 8);
    step->used = taken - self->ahead;
    step->made = step->room - state->avail_out;
    step->ended = state->block_state == ISAL_BLOCK_FINISH;
    if (status != ISAL_DECOMP_OK && status != ISAL_END_INPUT)
        step->damage = status == ISAL_INCORRECT_CHECKSUM ? "its checksum is wrong"
                       : self->past_header               ? "a block is invalid"
                                                         : "a header is invalid";
    return true;
}

static void release(struct decoder *decoder)
{
}

static int decode(struct reader *stored, const char *setting, struct reader **out,
                  struct error *err)
{
    static const struct member_ops ops = {.name = "gzip",
                                          .size = sizeof(struct inflater),
                                          .has_magic = has_magic,
                                          .begin = begin,
                                          .advance = advance,
                                          .release = release};
    return members_decode(&ops, stored, out, err);
}

static bool has_zlib_magic(struct text start)
{
    return start.size < 2 || ((start.data[0] & 0x8f) == 8 && !(start.data[1] & 0x20) &&
                              ((uint8_t)start.data[0] << 8 | (uint8_t)start.data[1]) % 31 == 0);
}

static bool begin_zlib(struct members *members)
{
    struct inflater *self = (struct inflater *)members;
    begin(members);
    self->state.crc_flag = ISAL_ZLIB;
    self->past_header = true;
    return true;
}

static int decode_zlib(struct reader *stored, const char *setting, struct reader **out,
                       struct error *err)
{
    static const struct member_ops ops = {.name = "deflate",
                                          .size = sizeof(struct inflater),
                                          .has_magic = has_zlib_magic,
                                          .begin = begin_zlib,
                                          .advance = advance,
                                          .release = release};
    return members_decode(&ops, stored, out, err);
}

const struct codec deflate_codec = {.extension = "deflate", .decode = decode_zlib};

struct deflater {
    struct isal_zstream stream;
    _Alignas(16) uint8_t tables[ISAL_DEF_LVL2_DEFAULT];
};

/* A full flush ends on a whole byte, so the blocks join into one member. */
static void compress(struct compressor_block *block)
{
    if (!block->state)
        block->state = calloc(1, sizeof(struct deflater));
    struct deflater *self = block->state;
    /* Bytes that do not shrink are stored, with five more for every 64 KiB. */
    size_t room = block->plain.size + block->plain.size / 1024 + KIB;
    char *to = buffer_reserve(&block->packed, room);
    block->packed.failed |= !self;
    if (!self || !to)
        return;
    struct isal_zstream *stream = &self->stream;
    isal_deflate_stateless_init(stream);
    stream->level = 2;
    stream->level_buf = self->tables;
    stream->level_buf_size = sizeof self->tables;
    stream->flush = block->is_last ? NO_FLUSH : FULL_FLUSH;
    stream->end_of_stream = block->is_last;
    stream->next_in = (uint8_t *)(block->plain.size ? block->plain.data : to);
    stream->avail_in = (uint32_t)block->plain.size;
    stream->next_out = (uint8_t *)to;
    stream->avail_out = (uint32_t)room;
    block->packed.failed |= isal_deflate_stateless(stream) != COMP_OK;
    buffer_commit(&block->packed, (char *)stream->next_out);
}

static uint32_t add_to_checksum(uint32_t checksum, struct text plain)
{
    return crc32_gzip_refl(checksum, (const uint8_t *)plain.data, plain.size);
}

const struct block_encoder_ops deflate_encoder_ops = {
    .compress = compress, .free_state = free, .add_to_checksum = add_to_checksum};

static int write_trailer(struct block_encoder *encoder, struct error *err)
{
    struct output *stored = encoder->compressor.stored;
    const uint32_t trailer[] = {encoder->checksum, (uint32_t)encoder->plain_bytes};
    return stored->write(stored, (struct text){(const char *)trailer, sizeof trailer}, err);
}

static int encode(struct output *stored, struct pool *pool, struct encoder **out, struct error *err)
{
    /* Deflate, with no name, no time and no system. */
    static const char header[] = "\x1f\x8b\x08\0\0\0\0\0\0\xff";
    static const struct block_encoder_ops ops = {.compress = compress,
                                                 .free_state = free,
                                                 .header = {header, sizeof header - 1},
                                                 .add_to_checksum = add_to_checksum,
                                                 .write_trailer = write_trailer};
    return block_encoder_open(&ops, stored, pool, out, err);
}

const struct codec gzip_codec = {.extension = "gz", .decode = decode, .encode = encode};
