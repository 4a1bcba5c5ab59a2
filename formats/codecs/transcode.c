#include "formats/codecs/transcode.h"

#include "formats/codecs/decoder.h"

#include <iconv.h>
#include <inttypes.h>

struct converter {
    struct decoder base;
    iconv_t iconv;
    const char *encoding;
    /* iconv writes whole characters only, and a reader may have room for less. */
    char converted[16 << 10];
    char *unread, *end;
};

static ssize_t step(struct decoder *decoder, char *to, size_t size, struct error *err)
{
    struct converter *self = (struct converter *)decoder;
    if (self->unread == self->end) {
        char *from = decoder->next;
        size_t left = decoder->available, room = sizeof self->converted;
        self->unread = self->end = self->converted;
        bool stuck = iconv(self->iconv, left || !decoder->exhausted ? &from : NULL, &left,
                           &self->end, &room) == (size_t)-1 &&
                     (errno == EILSEQ || (errno == EINVAL && decoder->exhausted));
        decoder_consume(decoder, (size_t)(from - decoder->next));
        if (stuck && self->unread == self->end)
            return error_set(err, EINVAL, "byte %" PRIu64 " is not valid for read:encoding=%s",
                             decoder->offset, self->encoding);
    }
    size = MIN(size, (size_t)(self->end - self->unread));
    memcpy(to, self->unread, size);
    self->unread += size;
    return (ssize_t)size;
}

static void release(struct decoder *decoder)
{
    iconv_close(((struct converter *)decoder)->iconv);
}

static int decode(struct reader *stored, const char *encoding, struct reader **out,
                  struct error *err)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return errno == EINVAL
                   ? error_set(err, EINVAL, "read:encoding=%s is unknown; iconv -l lists the names",
                               encoding)
                   : error_from_errno(err, "convert from", encoding);
    struct converter *self = decoder_new(stored, sizeof *self, err);
    if (!self) {
        iconv_close(converter);
        return error_status(err);
    }
    self->base.step = step;
    self->base.release = release;
    self->iconv = converter;
    self->encoding = encoding;
    *out = &self->base.base;
    return 0;
}

const struct codec transcoder = {.decode = decode};
