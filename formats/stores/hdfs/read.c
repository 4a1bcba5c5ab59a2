/*
 * A range costs two requests and a new connection, while formats read small blocks. So a stream
 * fetches all that its reader expects at once or, with no such word, more and more as reads go on
 * in order. No connection stays open between reads, so a slow reader times nothing out.
 */
#include "formats/stores/hdfs/webhdfs.h"

#include "engine/io/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_RANGE_BYTES = HEAD_BYTES + (64 << 10),
    MOST_RANGE_BYTES = (8 << 20) + FIRST_RANGE_BYTES,
};

struct hdfs_stream {
    struct stream base;
    struct hdfs *hdfs;
    const char *path;
    pthread_mutex_t lock;    /* guards the rest */
    struct http_reply range; /* the bytes from `offset` on */
    uint64_t offset;
    uint64_t expected_end;
};

static size_t range_size(const struct hdfs_stream *self, uint64_t offset)
{
    uint64_t held = self->range.body.size;
    if (offset < self->expected_end)
        return MIN(self->expected_end - offset, MOST_RANGE_BYTES - FIRST_RANGE_BYTES) +
               FIRST_RANGE_BYTES;
    bool goes_on = offset == self->offset + held && self->offset >= self->expected_end;
    return goes_on ? MAX(MIN(held * 4, MOST_RANGE_BYTES), FIRST_RANGE_BYTES) : FIRST_RANGE_BYTES;
}

/* Returns 0 at the end of the file, which the server takes for an error like any other. */
static int fetch(struct hdfs_stream *self, uint64_t offset, struct error *err)
{
    char operation[80];
    snprintf(operation, sizeof operation, "OPEN&offset=%" PRIu64 "&length=%zu", offset,
             range_size(self, offset));
    struct error failure = {0};
    self->offset = offset;
    int status =
        hdfs_call(self->hdfs, (struct hdfs_call){"GET", self->path, .operation = operation},
                  &self->range, &failure);
    if (status == 0 && self->range.body.size)
        return 1;
    self->range.body.size = 0;
    if (status < 0 && self->range.status < 400)
        return error_copy(err, &failure);
    struct hdfs_status now;
    if (hdfs_find(self->hdfs, self->path, &now, &failure) >= 0 && offset >= now.entry.identity.size)
        return 0;
    error_record(&failure, EIO, "%s/%s: the server sent no bytes", self->hdfs->source.name,
                 self->path);
    return error_copy(err, &failure);
}

static ssize_t read_at(struct stream *stream, void *to, size_t size, uint64_t offset,
                       struct error *err)
{
    struct hdfs_stream *self = (struct hdfs_stream *)stream;
    const struct buffer *held = &self->range.body;
    if (http_lock(&self->lock, err) < 0)
        return error_status(err);
    size_t done = 0;
    int status = 1;
    while (done < size && status > 0) {
        uint64_t at = offset + done;
        if (at < self->offset || at >= self->offset + held->size) {
            status = fetch(self, at, err);
            continue;
        }
        size_t part = MIN(size - done, self->offset + held->size - at);
        memcpy((char *)to + done, held->data + (at - self->offset), part);
        done += part;
    }
    pthread_mutex_unlock(&self->lock);
    return status < 0 ? status : (ssize_t)done;
}

static void expect(struct stream *stream, uint64_t end)
{
    ((struct hdfs_stream *)stream)->expected_end = end;
}

/* A file that is gone has a zeroed identity, which counts as a change. */
static int identify(struct stream *stream, struct identity *out, struct error *err)
{
    const struct hdfs_stream *self = (struct hdfs_stream *)stream;
    struct hdfs_status status;
    if (hdfs_find(self->hdfs, self->path, &status, err) < 0)
        return error_status(err);
    *out = status.entry.identity;
    return 0;
}

static void close_stream(struct stream *stream)
{
    http_reply_free(&((struct hdfs_stream *)stream)->range);
    free(stream);
}

int hdfs_stream_open(struct hdfs *hdfs, const char *path, struct stream **out, struct error *err)
{
    struct hdfs_stream *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (struct hdfs_stream){
        .base = {.read_at = read_at, .expect = expect, .identify = identify, .close = close_stream},
        .hdfs = hdfs,
        .path = path,
        .lock = PTHREAD_MUTEX_INITIALIZER};
    *out = &self->base;
    return 0;
}
