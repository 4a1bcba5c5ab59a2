/* A .lz4 file holds the standard frames, or Hadoop's blocks. */
#include "formats/codecs/compress.h"
#include "formats/codecs/hadoop.h"

#include <lz4frame.h>

struct lz4_reader {
    struct hadoop_reader hadoop;
    LZ4F_dctx *frames; /* NULL for Hadoop's */
};

static bool starts_frame(struct text start)
{
    uint32_t magic = start.size >= 4 ? load_u32(start.data) : 0;
    return magic == 0x184d2204 || (magic & ~0xfU) == 0x184d2a50;
}

static bool has_magic(struct text start)
{
    return starts_frame(start) || hadoop_has_magic(start);
}

static bool begin(struct members *members)
{
    struct lz4_reader *self = (struct lz4_reader *)members;
    const struct decoder *decoder = &members->base;
    self->hadoop.is_lz4 = true;
    return decoder->offset || !starts_frame((struct text){decoder->next, decoder->available}) ||
           !LZ4F_isError(LZ4F_createDecompressionContext(&self->frames, LZ4F_VERSION));
}

static bool advance(struct members *members, struct member_step *step)
{
    struct lz4_reader *self = (struct lz4_reader *)members;
    if (!self->frames)
        return hadoop_advance(members, step);
    step->used = members->base.available;
    step->made = step->room;
    size_t status =
        LZ4F_decompress(self->frames, step->to, &step->made, members->base.next, &step->used, NULL);
    step->ended = status == 0;
    step->damage = LZ4F_isError(status) ? LZ4F_getErrorName(status) : NULL;
    return !step->damage || !strstr(step->damage, "allocation");
}

static void release(struct decoder *decoder)
{
    LZ4F_freeDecompressionContext(((struct lz4_reader *)decoder)->frames);
    hadoop_release(decoder);
}

static int decode(struct reader *stored, const char *setting, struct reader **out,
                  struct error *err)
{
    static const struct member_ops ops = {.name = "lz4",
                                          .size = sizeof(struct lz4_reader),
                                          .has_magic = has_magic,
                                          .begin = begin,
                                          .advance = advance,
                                          .release = release};
    return members_decode(&ops, stored, out, err);
}

const struct codec lz4_codec = {.extension = "lz4", .decode = decode};
