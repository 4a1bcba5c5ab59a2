#include "engine/jobs/increment/contents.h"

#include "engine/base/hash.h"
#include "engine/base/hash_stream.h"
#include "engine/base/waiting.h"

enum { FIRST_BYTES = 64, SMALL_SEGMENTS = 15, SEGMENT_BYTES = 1 << 20 };
enum { STEP_BYTES = 128 << 10, MOST_LINE_BYTES = 32 << 10 };

static uint64_t segment_begin(size_t segment)
{
    return segment >= SMALL_SEGMENTS ? (uint64_t)(segment - SMALL_SEGMENTS + 1) * SEGMENT_BYTES
           : segment                 ? (uint64_t)FIRST_BYTES << (segment - 1)
                                     : 0;
}

/* The one that holds this offset, and so the number of whole segments before it. */
static size_t segment_at(uint64_t offset)
{
    return offset >= SEGMENT_BYTES ? SMALL_SEGMENTS - 1 + offset / SEGMENT_BYTES
           : offset >= FIRST_BYTES ? (size_t)(64 - __builtin_clzll(offset / FIRST_BYTES))
                                   : 0;
}

static uint64_t hash_at(const struct contents *contents, size_t segment)
{
    size_t at = segment * sizeof(uint64_t);
    return at + sizeof(uint64_t) <= contents->hashes.size ? load_u64(contents->hashes.data + at)
                                                          : 0;
}

/* Starts zeroed, but for the first. */
struct hasher {
    struct input *input;
    struct hash_stream *stream;
    struct buffer room;
    uint64_t line_end;
};

static void hasher_free(struct hasher *self)
{
    hash_stream_free(self->stream);
    buffer_free(&self->room);
}
#define SCOPED_HASHER __attribute__((cleanup(hasher_free))) struct hasher

/* Hashes a segment up to `limit`, and returns where it ended. */
static int64_t hash_segment(struct hasher *self, size_t segment, uint64_t limit, uint64_t *hash,
                            struct error *err)
{
    char *room = buffer_reserve(&self->room, STEP_BYTES);
    uint64_t at = segment_begin(segment), end = MIN(segment_begin(segment + 1), limit);
    if (!room || !(self->stream = self->stream ?: hash_stream_new()))
        return error_no_memory(err);
    if (cancel_is_requested())
        return error_cancelled(err);
    for (ssize_t got = 1; got && at < end; at += (uint64_t)got) {
        if ((got = input_read(self->input, room, MIN(end - at, STEP_BYTES), at, err)) < 0)
            return got;
        const char *newline = memrchr(room, '\n', (size_t)got);
        self->line_end = newline ? at + (uint64_t)(newline + 1 - room) : self->line_end;
        hash_stream_add(self->stream, (struct text){room, (size_t)got});
    }
    *hash = (uint64_t)hash_stream_take(self->stream);
    return (int64_t)at;
}

/* Line ends do not count, since a last line may yet get one. */
static int read_opening(struct input *input, uint64_t length, uint64_t *first_line,
                        uint64_t *opening, struct error *err)
{
    char head[2 * MOST_LINE_BYTES + SLACK_BYTES];
    ssize_t got = input_read(input, head, MIN(length, 2 * MOST_LINE_BYTES), 0, err);
    struct text rest = {head, (size_t)MAX(got, 0)};
    *opening = 0;
    for (int count = 0; count < 2 && (rest.size || !count); count++) {
        struct text line = text_take_line(&rest);
        *opening = XXH3_64bits_withSeed(line.data, MIN(line.size, MOST_LINE_BYTES), *opening);
        *first_line = count ? *first_line : *opening;
    }
    return failure_only(got);
}

static int keep_hashes(const struct buffer *hashes, struct arena *arena, struct contents *out,
                       struct error *err)
{
    out->hashes = (struct text){arena_copy(arena, buffer_text(hashes)), hashes->size};
    return out->hashes.data ? buffer_check(hashes, err) : error_no_memory(err);
}

int contents_read(struct input *input, const struct contents *trusted, struct arena *arena,
                  struct file_reading *out, struct error *err)
{
    SCOPED_HASHER hasher = {.input = input};
    SCOPED_BUFFER hashes = {0};
    struct contents *contents = &out->contents;
    size_t trusted_end = trusted ? segment_at(trusted->length) : 0;
    if (read_opening(input, UINT64_MAX, &out->first_line, &contents->opening, err) < 0)
        return error_status(err);
    contents->length = 0;
    for (size_t segment = 0; contents->length == segment_begin(segment); segment++) {
        bool is_trusted = segment >= SMALL_SEGMENTS && segment + 1 < trusted_end;
        uint64_t hash = is_trusted ? hash_at(trusted, segment) : 0;
        int64_t end = is_trusted ? (int64_t)segment_begin(segment + 1)
                                 : hash_segment(&hasher, segment, UINT64_MAX, &hash, err);
        if (end < 0)
            return (int)end;
        contents->length = (uint64_t)end;
        buffer_append(&hashes, &hash, sizeof hash);
    }
    out->line_end = hasher.line_end;
    return keep_hashes(&hashes, arena, contents, err);
}

int contents_cut(struct input *input, const struct contents *whole, uint64_t length,
                 struct arena *arena, struct contents *out, struct error *err)
{
    SCOPED_HASHER hasher = {.input = input};
    SCOPED_BUFFER hashes = {0};
    uint64_t hash = 0;
    *out = *whole;
    if (length == whole->length)
        return 0;
    out->length = length;
    if (read_opening(input, length, &(uint64_t){0}, &out->opening, err) < 0 ||
        hash_segment(&hasher, segment_at(length), length, &hash, err) < 0)
        return error_status(err);
    buffer_append(&hashes, whole->hashes.data, segment_at(length) * sizeof hash);
    buffer_append(&hashes, &hash, sizeof hash);
    return keep_hashes(&hashes, arena, out, err);
}

int contents_compare(struct input *input, const struct contents *file, const struct contents *known,
                     struct error *err)
{
    size_t whole = segment_at(MIN(file->length, known->length));
    for (size_t segment = 0; segment < whole; segment++)
        if (hash_at(file, segment) != hash_at(known, segment))
            return FILE_DIFFERS;
    if (file->length < known->length)
        return file->opening == known->opening ? FILE_STOPS_SHORT : FILE_DIFFERS;
    int agrees = file->length == known->length ? hash_at(file, whole) == hash_at(known, whole)
                                               : contents_verify(input, known, known->length, err);
    return agrees < 0 ? agrees : agrees ? FILE_CONTINUES : FILE_DIFFERS;
}

int contents_verify(struct input *input, const struct contents *contents, uint64_t from,
                    struct error *err)
{
    SCOPED_HASHER hasher = {.input = input};
    for (size_t segment = segment_at(from); segment <= segment_at(contents->length); segment++) {
        uint64_t hash = 0;
        if (hash_segment(&hasher, segment, contents->length, &hash, err) < 0)
            return error_status(err);
        if (hash != hash_at(contents, segment))
            return 0;
    }
    return 1;
}
