/* gzip through ISA-L, which is two to three times as fast as zlib. */
#include "formats/codecs/compress.h"
#include "formats/codecs/members.h"
#include "formats/codecs/packer.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>

struct inflater {
    struct members base;
    struct inflate_state state;
    /* isal_inflate() can read a header itself, but loses its place if the bytes run out. */
    struct isal_gzip_header header;
    bool past_header;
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
    return true;
}

static bool advance(struct members *members, struct member_step *step)
{
    struct inflater *self = (struct inflater *)members;
    struct inflate_state *state = &self->state;
    state->next_in = (uint8_t *)members->base.next;
    state->avail_in = (uint32_t)members->base.available;
    state->next_out = (uint8_t *)step->to;
    state->avail_out = (uint32_t)step->room;
    int status = self->past_header ? ISAL_DECOMP_OK : isal_read_gzip_header(state, &self->header);
    if (status == ISAL_DECOMP_OK) {
        self->past_header = true;
        status = isal_inflate(state);
    }
    step->used = members->base.available - state->avail_in;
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

struct deflater {
    struct packer base;
    struct isal_zstream stream;
    _Alignas(16) uint8_t tables[ISAL_DEF_LVL2_DEFAULT];
};

static int pack(struct packer *packer, bool is_last, struct error *err)
{
    struct isal_zstream *stream = &((struct deflater *)packer)->stream;
    stream->next_in = (uint8_t *)packer->block;
    stream->avail_in = (uint32_t)packer->size;
    stream->end_of_stream = is_last;
    do {
        stream->next_out = (uint8_t *)packer->packed;
        stream->avail_out = sizeof packer->packed;
        if (isal_deflate(stream) != COMP_OK)
            return error_set(err, EIO, "could not compress with gzip");
        if (packer_store(packer, sizeof packer->packed - stream->avail_out, err) < 0)
            return error_status(err);
    } while (is_last ? stream->internal_state.state != ZSTATE_END : stream->avail_in > 0);
    return 0;
}

static void close_deflater(struct encoder *encoder)
{
    free(encoder);
}

static int encode(struct output *stored, struct encoder **out, struct error *err)
{
    struct deflater *self = packer_new(stored, sizeof *self, err);
    if (!self)
        return error_status(err);
    self->base.pack = pack;
    self->base.base.close = close_deflater;
    isal_deflate_init(&self->stream);
    self->stream.gzip_flag = IGZIP_GZIP;
    self->stream.level = 2;
    self->stream.level_buf = self->tables;
    self->stream.level_buf_size = sizeof self->tables;
    *out = &self->base.base;
    return 0;
}

const struct codec gzip_codec = {.extension = "gz", .decode = decode, .encode = encode};
