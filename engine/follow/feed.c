#include "engine/follow/feed.h"

#include "engine/base/files.h"

/* Behind the reader, which may step back as head does. */
enum { KEPT_BYTES = 1 << 20 };

static int write_bytes(struct output *output, struct text bytes, struct error *err)
{
    struct feed *self = (struct feed *)output;
    if ((self->fd < 0 && (self->fd = scratch_open(self->folder, err)) < 0) ||
        scratch_write(self->fd, bytes, self->written, err) < 0)
        return error_status(err);
    self->written += bytes.size;
    return 0;
}

static bool restart(struct restartable *output)
{
    struct feed *self = (struct feed *)output;
    self->written = self->published;
    return true;
}

void feed_init(struct feed *self, const char *scratch_folder)
{
    *self = (struct feed){.output = {{write_bytes}, .restart = restart},
                          .folder = scratch_folder,
                          .fd = -1,
                          .lock = PTHREAD_MUTEX_INITIALIZER};
}

void feed_publish(struct feed *self)
{
    pthread_mutex_lock(&self->lock);
    if (self->published < self->written)
        wait_list_wake(&self->readers);
    self->published = self->written;
    pthread_mutex_unlock(&self->lock);
}

void feed_end(struct feed *self, const struct error *error)
{
    pthread_mutex_lock(&self->lock);
    self->error = *error;
    wait_list_wake(&self->readers);
    pthread_mutex_unlock(&self->lock);
}

static ssize_t read_published(struct feed *self, void *to, size_t size, uint64_t offset,
                              struct error *err)
{
    if (offset < self->discarded)
        return error_set(err, ESPIPE, "rows that are followed can be read only once");
    size = MIN(size, self->published - offset);
    if (offset - self->discarded >= 2 * KEPT_BYTES) {
        uint64_t first_kept = (offset / KEPT_BYTES - 1) * KEPT_BYTES;
        scratch_discard(self->fd, self->discarded, first_kept - self->discarded);
        self->discarded = first_kept;
    }
    return scratch_read(self->fd, to, size, offset, err) ?: (ssize_t)size;
}

ssize_t feed_read(struct feed *self, void *to, size_t size, uint64_t offset, struct waker *waker,
                  struct error *err)
{
    pthread_mutex_lock(&self->lock);
    ssize_t got = offset < self->published ? read_published(self, to, size, offset, err)
                  : self->error.code       ? error_copy(err, &self->error)
                                           : -WOULD_WAIT;
    if (got == -WOULD_WAIT)
        wait_list_add(&self->readers, waker);
    pthread_mutex_unlock(&self->lock);
    return got;
}

void feed_free(struct feed *self)
{
    wait_list_wake(&self->readers);
    fd_drop(&self->fd);
}
