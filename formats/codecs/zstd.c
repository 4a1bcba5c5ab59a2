#include "formats/codecs/compress.h"
#include "formats/codecs/members.h"
#include "formats/codecs/packer.h"

#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

struct zstd_reader {
    struct members base;
    ZSTD_DCtx *context;
};

static bool has_magic(struct text start)
{
    bool is_skippable = start.size >= 4 && (load_u32(start.data) & ZSTD_MAGIC_SKIPPABLE_MASK) ==
                                               ZSTD_MAGIC_SKIPPABLE_START;
    return is_skippable || starts_with_magic(start, "\x28\xb5\x2f\xfd", 4);
}

static bool begin(struct members *members)
{
    struct zstd_reader *self = (struct zstd_reader *)members;
    /* Large public dumps are made with --long=31, which the library refuses by default. */
    if (!self->context && (self->context = ZSTD_createDCtx()))
        ZSTD_DCtx_setParameter(self->context, ZSTD_d_windowLogMax, 31);
    return self->context;
}

static bool advance(struct members *members, struct member_step *step)
{
    ZSTD_inBuffer in = {members->base.next, members->base.available, 0};
    ZSTD_outBuffer out = {step->to, step->room, 0};
    size_t status = ZSTD_decompressStream(((struct zstd_reader *)members)->context, &out, &in);
    step->used = in.pos;
    step->made = out.pos;
    step->ended = status == 0;
    step->damage = ZSTD_isError(status) ? ZSTD_getErrorName(status) : NULL;
    return ZSTD_getErrorCode(status) != ZSTD_error_memory_allocation;
}

static void release(struct decoder *decoder)
{
    ZSTD_freeDCtx(((struct zstd_reader *)decoder)->context);
}

static int decode(struct reader *stored, const char *setting, struct reader **out,
                  struct error *err)
{
    static const struct member_ops ops = {.name = "zstd",
                                          .size = sizeof(struct zstd_reader),
                                          .has_magic = has_magic,
                                          .begin = begin,
                                          .advance = advance,
                                          .release = release};
    return members_decode(&ops, stored, out, err);
}

struct zstd_writer {
    struct packer base;
    ZSTD_CCtx *context;
};

static int pack(struct packer *packer, bool is_last, struct error *err)
{
    ZSTD_inBuffer in = {packer->block, packer->size, 0};
    size_t left;
    do {
        ZSTD_outBuffer out = {packer->packed, sizeof packer->packed, 0};
        left = ZSTD_compressStream2(((struct zstd_writer *)packer)->context, &out, &in,
                                    is_last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(left))
            return error_set(err, EIO, "could not compress with zstd: %s", ZSTD_getErrorName(left));
        if (packer_store(packer, out.pos, err) < 0)
            return error_status(err);
    } while (is_last ? left > 0 : in.pos < in.size);
    return 0;
}

static void close_writer(struct encoder *encoder)
{
    ZSTD_freeCCtx(((struct zstd_writer *)encoder)->context);
    free(encoder);
}

static int encode(struct output *stored, struct encoder **out, struct error *err)
{
    struct zstd_writer *self = packer_new(stored, sizeof *self, err);
    if (!self || !(self->context = ZSTD_createCCtx())) {
        free(self);
        return error_no_memory(err);
    }
    ZSTD_CCtx_setParameter(self->context, ZSTD_c_checksumFlag, 1);
    self->base.pack = pack;
    self->base.base.close = close_writer;
    *out = &self->base.base;
    return 0;
}

const struct codec zstd_codec = {.extension = "zst", .decode = decode, .encode = encode};
