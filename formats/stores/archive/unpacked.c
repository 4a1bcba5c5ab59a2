#include "formats/stores/archive/unpacked.h"

#include "engine/base/files.h"
#include "engine/base/limits.h"
#include "engine/base/waiting.h"

#include <pthread.h>
#include <stdlib.h>

struct unpacked {
    struct reader stored; /* below the decoder */
    const struct codec *codec;
    uint64_t most_bytes;
    int fd; /* or -1 */

    pthread_mutex_t lock; /* guards the rest */
    struct stream *packed;
    struct reader *decoder;
    uint64_t stored_offset, decoded; /* how far each has come */
    uint64_t kept;                   /* in the file */
    char block[256 << 10];
};

static ssize_t read_stored(struct reader *reader, char *to, size_t size, struct error *err)
{
    struct unpacked *self = (struct unpacked *)reader;
    ssize_t got = self->packed->read_at(self->packed, to, size, self->stored_offset, err);
    self->stored_offset += (uint64_t)MAX(got, 0);
    return got;
}

static void keep_open(struct reader *reader)
{
}

struct unpacked *unpacked_new(const struct codec *codec, uint64_t most_bytes,
                              const char *scratch_folder, struct error *err)
{
    struct unpacked *self = calloc(1, sizeof *self);
    if (!self) {
        error_no_memory(err);
        return NULL;
    }
    self->stored = (struct reader){read_stored, keep_open};
    self->codec = codec;
    self->most_bytes = most_bytes;
    self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    self->fd = scratch_folder ? scratch_open(scratch_folder, err) : -1;
    if (self->fd >= 0 || !scratch_folder)
        return self;
    free(self);
    return NULL;
}

static void stop_decoding(struct unpacked *self)
{
    if (self->decoder)
        self->decoder->close(self->decoder);
    self->decoder = NULL;
    self->stored_offset = self->decoded = 0;
}

/* Returns some bytes, or 0 at the end. */
static ssize_t decode(struct unpacked *self, char *to, size_t size, struct error *err)
{
    if (!self->decoder && self->codec->decode(&self->stored, NULL, &self->decoder, err) < 0)
        return error_status(err);
    ssize_t got = cancel_is_requested() ? error_cancelled(err)
                                        : self->decoder->read(self->decoder, to, size, err);
    self->decoded += (uint64_t)MAX(got, 0);
    if (self->decoded > self->most_bytes)
        got = error_set(err, EINVAL, TOO_MUCH_UNPACKED);
    if (got < 0)
        stop_decoding(self);
    return got;
}

static ssize_t read_onwards(struct unpacked *self, char *to, size_t size, uint64_t offset,
                            struct error *err)
{
    ssize_t got = 1;
    if (offset < self->decoded)
        stop_decoding(self);
    while (got > 0 && self->decoded < offset)
        got = decode(self, self->block, MIN(sizeof self->block, offset - self->decoded), err);
    while (got > 0 && self->decoded < offset + size)
        got = decode(self, to + (self->decoded - offset), offset + size - self->decoded, err);
    return got < 0 ? got : (ssize_t)(MAX(self->decoded, offset) - offset);
}

/* Returns how many of the bytes the file has. */
static ssize_t keep_through(struct unpacked *self, size_t size, uint64_t offset, struct error *err)
{
    for (ssize_t got = 1; got && self->kept < offset + size; self->kept += (uint64_t)got)
        if ((got = read_onwards(self, self->block, sizeof self->block, self->kept, err)) < 0 ||
            scratch_write(self->fd, (struct text){self->block, (size_t)got}, self->kept, err) < 0)
            return error_status(err);
    return (ssize_t)(MIN(MAX(self->kept, offset) - offset, size));
}

ssize_t unpacked_read_at(struct unpacked *self, struct stream *packed, void *to, size_t size,
                         uint64_t offset, struct error *err)
{
    pthread_mutex_lock(&self->lock);
    self->packed = packed;
    ssize_t got = self->fd < 0 ? read_onwards(self, to, size, offset, err)
                               : keep_through(self, size, offset, err);
    pthread_mutex_unlock(&self->lock);
    return self->fd >= 0 && got > 0 && scratch_read(self->fd, to, (size_t)got, offset, err) < 0
               ? error_status(err)
               : got;
}

void unpacked_free(struct unpacked *self)
{
    if (!self)
        return;
    stop_decoding(self);
    fd_drop(&self->fd);
    free(self);
}
