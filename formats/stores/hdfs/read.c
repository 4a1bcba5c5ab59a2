/*
 * A range costs two requests and a new connection, while formats read small blocks. So a stream
 * fetches all that its reader expects at once or, with no such word, more and more as reads go on
 * in order. No connection stays open between reads, so a slow reader times nothing out.
 */
#include "formats/stores/hdfs/synced.h"

#include "engine/io/format.h"

#include <inttypes.h>
#include <stdatomic.h>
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
    atomic_bool doubts_last_line; /* the server would not say whether the file is open */
    pthread_mutex_t lock;         /* guards the rest */
    struct http_reply range;      /* the bytes from `offset` on */
    uint64_t offset;
    uint64_t expected_begin, expected_end;
};

static size_t range_size(const struct hdfs_stream *self, uint64_t offset)
{
    uint64_t held = self->range.body.size;
    if (offset >= self->expected_begin && offset < self->expected_end)
        return MIN(self->expected_end - offset, MOST_RANGE_BYTES);
    bool goes_on = offset == self->offset + held && self->offset >= self->expected_end;
    return goes_on ? MAX(MIN(held * 4, MOST_RANGE_BYTES), FIRST_RANGE_BYTES) : FIRST_RANGE_BYTES;
}

static int open_range(struct hdfs_stream *self, uint64_t offset, size_t size, bool gives_location,
                      struct error *err)
{
    char operation[80];
    snprintf(operation, sizeof operation, "OPEN&offset=%" PRIu64 "&length=%zu", offset, size);
    struct hdfs_call call = {"GET", self->path, operation, .gives_location = gives_location};
    return hdfs_call(self->hdfs, call, &self->range, err);
}

/* The NameNode refuses an offset past its `length`, which the last block's DataNode will serve. */
static int open_synced_range(struct hdfs_stream *self, uint64_t length, uint64_t offset,
                             size_t size, struct error *err)
{
    static const char parameter[] = "&offset=";
    if (open_range(self, length - 1, size, true, err) < 0)
        return error_status(err);
    const char *location = self->range.location.data, *query = strchrnul(location, '?');
    const char *given = strstr(query, parameter);
    if (!given)
        return error_set(err, EBUSY,
                         "%s/%s is open for writing, and this gateway hides its end; name the "
                         "NameNode in the url, or read the file once it is closed",
                         self->hdfs->source.name, self->path);
    SCOPED_BUFFER url = {0};
    buffer_printf(&url, "%.*s%s%" PRIu64 "%s", (int)(given - location), location, parameter, offset,
                  strchrnul(given + 1, '&'));
    struct http_request request = {"GET", url.data, .follows = true};
    if (buffer_check(&url, err) < 0 ||
        http_fetch(&self->hdfs->client, &request, &self->range, err) < 0)
        return error_status(err);
    return self->range.status == 200 ? 0 : hdfs_refusal(self->hdfs, self->path, &self->range, err);
}

/* Returns 0 at the end of the file, which the server takes for an error like any other. */
static int fetch_range(struct hdfs_stream *self, uint64_t offset, size_t size, struct error *err)
{
    struct error failure = {0};
    if (open_range(self, offset, size, false, &failure) == 0 && self->range.body.size)
        return 1;
    if (failure.code && self->range.status < 400)
        return error_copy(err, &failure);
    struct hdfs_status listed, synced;
    if (hdfs_find(self->hdfs, self->path, &listed, &failure) < 0 ||
        hdfs_find_synced(self->hdfs, self->path, &synced, &failure) < 0)
        return error_copy(err, &failure);
    if (offset >= synced.entry.identity.size)
        return 0;
    /* The NameNode's length may have caught up meanwhile, so any refusal gets this second try. */
    uint64_t length = MIN(listed.entry.identity.size, offset + 1);
    if (failure.code && length && open_synced_range(self, length, offset, size, err) < 0)
        return error_status(err);
    if (self->range.status == 200 && self->range.body.size)
        return 1;
    error_record(&failure, EIO, "%s/%s: the server sent no bytes", self->hdfs->source.name,
                 self->path);
    return error_copy(err, &failure);
}

static int fetch(struct hdfs_stream *self, uint64_t offset, size_t size, struct error *err)
{
    int status =
        fetch_range(self, offset, MAX(range_size(self, offset), MIN(size, MOST_RANGE_BYTES)), err);
    self->offset = offset;
    self->range.body.size = status > 0 ? self->range.body.size : 0;
    return status;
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
            status = fetch(self, at, size - done, err);
            continue;
        }
        size_t part = MIN(size - done, self->offset + held->size - at);
        memcpy((char *)to + done, held->data + (at - self->offset), part);
        done += part;
    }
    pthread_mutex_unlock(&self->lock);
    return status < 0 ? status : (ssize_t)done;
}

static void expect(struct stream *stream, uint64_t begin, uint64_t end)
{
    ((struct hdfs_stream *)stream)->expected_begin = begin;
    ((struct hdfs_stream *)stream)->expected_end = end;
}

/* A file that is gone has a zeroed identity, which counts as a change. */
static int identify(struct stream *stream, struct identity *out, struct error *err)
{
    const struct hdfs_stream *self = (struct hdfs_stream *)stream;
    struct hdfs_status status;
    if (hdfs_find_synced(self->hdfs, self->path, &status, err) < 0)
        return error_status(err);
    if (self->doubts_last_line && status.may_be_open)
        return error_set(
            err, EBUSY,
            "%s/%s may be open for writing, and ends in the middle of a line; read it again later",
            self->hdfs->source.name, self->path);
    *out = status.entry.identity;
    return 0;
}

static bool is_being_written(struct stream *stream)
{
    struct hdfs_stream *self = (struct hdfs_stream *)stream;
    int is_open = hdfs_is_open(self->hdfs, self->path, &(struct error){0});
    if (is_open < 0)
        self->doubts_last_line = true;
    return is_open > 0;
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
    *self = (struct hdfs_stream){.base = {.read_at = read_at,
                                          .expect = expect,
                                          .identify = identify,
                                          .is_being_written = is_being_written,
                                          .close = close_stream},
                                 .hdfs = hdfs,
                                 .path = path,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    *out = &self->base;
    return 0;
}
