#include "engine/follow/unpacked.h"

#include "engine/base/files.h"
#include "engine/io/input.h"

#include <stdlib.h>

struct unpacked {
    struct stream base;
    struct stream *packed;
    struct identity identity;
    int fd;
};

static ssize_t read_at(struct stream *stream, void *to, size_t size, uint64_t offset,
                       struct error *err)
{
    ssize_t got = file_read_at(((struct unpacked *)stream)->fd, to, size, offset);
    return got < 0 ? error_from_errno(err, "read", "a temporary file") : got;
}

static int identify(struct stream *stream, struct identity *out, struct error *err)
{
    *out = ((struct unpacked *)stream)->identity;
    return 0;
}

static int descriptor(struct stream *stream)
{
    struct stream *packed = ((struct unpacked *)stream)->packed;
    return packed->descriptor(packed);
}

static void close_stream(struct stream *stream)
{
    struct unpacked *self = (struct unpacked *)stream;
    stream_close(&self->packed);
    fd_drop(&self->fd);
    free(self);
}

static int decode(struct unpacked *self, const struct input_file *file, struct error *err)
{
    char block[64 << 10];
    SCOPED_INPUT *input = NULL;
    uint64_t *size = &self->identity.size;
    ssize_t got = input_open(file, false, &input, err);
    for (*size = 0; got >= 0 && (got = input_read(input, block, sizeof block, *size, err)) > 0;
         *size += (uint64_t)got)
        if (scratch_write(self->fd, (struct text){block, (size_t)got}, *size, err) < 0)
            return error_status(err);
    return failure_only(got);
}

int unpacked_open(const struct input_file *file, const char *scratch_folder, struct stream **stream,
                  struct error *err)
{
    struct unpacked *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (struct unpacked){{read_at, identify, close_stream, .descriptor = descriptor},
                              .fd = scratch_open(scratch_folder, err)};
    if (self->fd < 0 || (*stream)->identify(*stream, &self->identity, err) < 0 ||
        decode(self, file, err) < 0) {
        close_stream(&self->base);
        return error_status(err);
    }
    self->packed = *stream;
    *stream = &self->base;
    return 0;
}
