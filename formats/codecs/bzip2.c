#include "formats/codecs/compress.h"
#include "formats/codecs/members.h"

#include <bzlib.h>

struct bzip2_reader {
    struct members base;
    bz_stream stream;
};

static bool has_magic(struct text start)
{
    return starts_with_magic(start, "BZh", 3);
}

static void release(struct decoder *decoder)
{
    BZ2_bzDecompressEnd(&((struct bzip2_reader *)decoder)->stream);
}

static bool begin(struct members *members)
{
    release(&members->base);
    return BZ2_bzDecompressInit(&((struct bzip2_reader *)members)->stream, 0, 0) == BZ_OK;
}

static bool advance(struct members *members, struct member_step *step)
{
    bz_stream *stream = &((struct bzip2_reader *)members)->stream;
    stream->next_in = members->base.next;
    stream->avail_in = (unsigned)members->base.available;
    stream->next_out = step->to;
    stream->avail_out = (unsigned)step->room;
    int status = BZ2_bzDecompress(stream);
    step->used = members->base.available - stream->avail_in;
    step->made = step->room - stream->avail_out;
    step->ended = status == BZ_STREAM_END;
    step->damage = status < 0 ? "a block or its checksum is wrong" : NULL;
    return status != BZ_MEM_ERROR;
}

static int decode(struct reader *stored, const char *setting, struct reader **out,
                  struct error *err)
{
    static const struct member_ops ops = {.name = "bzip2",
                                          .size = sizeof(struct bzip2_reader),
                                          .has_magic = has_magic,
                                          .begin = begin,
                                          .advance = advance,
                                          .release = release};
    return members_decode(&ops, stored, out, err);
}

const struct codec bzip2_codec = {.extension = "bz2", .decode = decode};
