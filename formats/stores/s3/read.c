/*
 * An object is read in ranges, of which several are asked for ahead of the reader. The first reply
 * ties the stream to its ETag. Any other version then reads as nothing, which the engine takes for
 * a change.
 */
#include "engine/io/format.h"
#include "formats/stores/s3/bucket.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    RANGE_BYTES = 4 << 20,
    LEAST_RANGE_BYTES = 64 << 10,
    FIRST_RANGE_BYTES = HEAD_BYTES + LEAST_RANGE_BYTES,
    MOST_PENDING = 6,
    MOST_HELD = 2,
};

struct span {
    uint64_t begin, end;
};

struct range {
    struct span span;
    struct s3_request request;
    struct http_call *call; /* while it is pending */
    struct http_reply reply;
};

struct object_stream {
    struct stream base;
    struct bucket *bucket;
    const char *path;
    pthread_mutex_t lock; /* guards the rest */
    struct object object; /* once it has an ETag */
    bool has_changed;
    struct buffer expected; /* struct span */
    size_t next_expected;
    struct range pending[MOST_PENDING];
    struct range held[MOST_HELD]; /* the one used last comes first */
    char range_header[64], match_header[16 + HTTP_VALUE_BYTES];
};

static bool span_has(struct span span, uint64_t offset)
{
    return offset >= span.begin && offset < span.end;
}

static struct s3_call call_for(struct object_stream *self, struct span span)
{
    snprintf(self->range_header, sizeof self->range_header, "range:bytes=%" PRIu64 "-%" PRIu64,
             span.begin, span.end - 1);
    snprintf(self->match_header, sizeof self->match_header, "if-match:%s", self->object.etag);
    return (struct s3_call){
        "GET", self->path,
        .headers = {*self->object.etag ? self->match_header : NULL, self->range_header}};
}

/* What fails here is tried again when its bytes are wanted, and is reported then. */
static void ask_ahead(struct object_stream *self)
{
    struct span *spans = BUFFER_ITEMS(&self->expected, struct span);
    for (struct range *range = self->pending;
         range < self->pending + MOST_PENDING &&
         self->next_expected < BUFFER_COUNT(&self->expected, struct span);
         range++) {
        struct span *next = &spans[self->next_expected];
        if (range->call)
            continue;
        range->span = (struct span){next->begin, next->end - next->begin < RANGE_BYTES * 5 / 4
                                                     ? next->end
                                                     : next->begin + RANGE_BYTES};
        next->begin = range->span.end;
        self->next_expected += next->begin == next->end;
        struct error failure = {0};
        arena_reset(&range->request.arena);
        if (s3_request_make(self->bucket, call_for(self, range->span), &range->request, &failure) <
                0 ||
            http_fetch_begin(&self->bucket->client, &range->request.http, &range->reply,
                             &range->call, &failure) < 0)
            self->next_expected = self->expected.size = 0;
    }
}

static void expect(struct stream *stream, uint64_t begin, uint64_t end)
{
    if (begin < end)
        buffer_append(&((struct object_stream *)stream)->expected, &(struct span){begin, end},
                      sizeof(struct span));
}

/* Returns whether `out` now has a reply to look at. The rest of the body goes into its
 * buffer, so that only the held ranges take much memory. */
static bool take_pending(struct object_stream *self, uint64_t offset, struct range *out)
{
    for (struct range *range = self->pending; range < self->pending + MOST_PENDING; range++) {
        if (!range->call || !span_has(range->span, offset))
            continue;
        struct buffer own = range->reply.body;
        range->reply.body = out->reply.body;
        range->reply.body.size = 0;
        buffer_append(&range->reply.body, own.data, own.size);
        bool is_done =
            http_finish(range->call, &(struct error){0}) == 0 && range->reply.status == 206;
        http_end(range->call);
        range->call = NULL;
        out->span = range->span;
        buffer_free(&out->reply.location);
        out->reply = range->reply;
        range->reply = (struct http_reply){.body = own};
        return is_done;
    }
    return false;
}

/* With no word from the reader, ranges grow as it goes on in order, until all the rest is expected.
 */
static struct span span_for(struct object_stream *self, uint64_t offset, size_t size)
{
    struct span last = self->held[1].span;
    uint64_t grown =
        offset && offset == last.end && !self->expected.size ? 4 * (last.end - last.begin) : 0;
    uint64_t end =
        offset +
        MIN(MAX(MAX(size, grown), offset ? LEAST_RANGE_BYTES : FIRST_RANGE_BYTES), RANGE_BYTES);
    if (grown >= RANGE_BYTES)
        expect(&self->base, end, self->object.identity.size);
    return (struct span){offset, end};
}

/* Returns 0 at the end of the object, or of the version that is being read. */
static int check_reply(struct object_stream *self, struct range *range, struct error *err)
{
    const struct http_reply *reply = &range->reply;
    struct object *object = &self->object;
    if (reply->status == 416)
        return 0;
    bool is_range = reply->status == 206 || (reply->status == 200 && !range->span.begin);
    if ((self->has_changed |=
         reply->status == 412 || reply->status == 404 ||
         (is_range && *object->etag && strcmp(object->etag, reply->etag) != 0)))
        return 0;
    if (!is_range || !*reply->etag ||
        reply->body.size < MIN(range->span.end, reply->whole_size) - range->span.begin)
        return s3_refusal(self->bucket, self->path, reply, err);
    memcpy(object->etag, reply->etag, sizeof object->etag);
    object->identity = s3_identity(self->bucket, self->path, reply->etag, reply->whole_size);
    range->span.end = range->span.begin + reply->body.size;
    return 1;
}

/* Makes the range with that offset the first one held. */
static int hold(struct object_stream *self, uint64_t offset, size_t size, struct error *err)
{
    struct range *range = &self->held[0], other = self->held[1];
    if (span_has(range->span, offset))
        return 1;
    self->held[1] = *range;
    *range = other;
    if (span_has(range->span, offset))
        return 1;
    ask_ahead(self);
    int status = 0;
    if (!take_pending(self, offset, range)) {
        range->span = span_has(range->span, offset) ? range->span : span_for(self, offset, size);
        status = s3_fetch(self->bucket, call_for(self, range->span), &range->reply, err);
    }
    status = status < 0 ? status : check_reply(self, range, err);
    range->span = status > 0 ? range->span : (struct span){0};
    return status > 0 ? span_has(range->span, offset) : status;
}

static ssize_t read_at(struct stream *stream, void *to, size_t size, uint64_t offset,
                       struct error *err)
{
    struct object_stream *self = (struct object_stream *)stream;
    const struct range *range = &self->held[0];
    if (http_lock(&self->lock, err) < 0)
        return error_status(err);
    size_t done = 0;
    int status = 0;
    while (done < size && (status = hold(self, offset + done, size - done, err)) > 0) {
        size_t part = MIN(size - done, range->span.end - offset - done);
        memcpy((char *)to + done, range->reply.body.data + (offset + done - range->span.begin),
               part);
        done += part;
    }
    pthread_mutex_unlock(&self->lock);
    return status < 0 ? status : (ssize_t)done;
}

/* That of the version which was read, so that a later one spoils nothing. */
static int identify(struct stream *stream, struct identity *out, struct error *err)
{
    struct object_stream *self = (struct object_stream *)stream;
    if (http_lock(&self->lock, err) < 0)
        return error_status(err);
    int status = *self->object.etag ? 0 : s3_find(self->bucket, self->path, &self->object, err);
    *out = self->has_changed ? (struct identity){0} : self->object.identity;
    pthread_mutex_unlock(&self->lock);
    return MIN(status, 0);
}

static void close_stream(struct stream *stream)
{
    struct object_stream *self = (struct object_stream *)stream;
    for (struct range *range = self->pending; range < self->pending + MOST_PENDING; range++) {
        http_end(range->call);
        s3_request_free(&range->request);
        http_reply_free(&range->reply);
    }
    for (size_t i = 0; i < MOST_HELD; i++)
        http_reply_free(&self->held[i].reply);
    buffer_free(&self->expected);
    free(self);
}

int s3_stream_open(struct bucket *bucket, const char *path, struct stream **out, struct error *err)
{
    struct object_stream *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (struct object_stream){{read_at, identify, close_stream, expect, .is_immutable = true},
                                   bucket,
                                   path,
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    *out = &self->base;
    return 0;
}
