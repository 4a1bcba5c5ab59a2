#include "engine/follow/followed_file.h"

#include "engine/base/clock.h"
#include "engine/base/limits.h"

#include <sys/stat.h>

enum { STEP_BYTES = 64 << 10 };

static struct followed_file *of_view(struct stream *view)
{
    return CONTAINER_OF(view, struct followed_file, view);
}

static uint64_t view_offset(const struct followed_file *self, uint64_t offset)
{
    return self->prefix.size + offset - MIN(offset, self->skip);
}

static ssize_t read_view(struct stream *view, void *to, size_t size, uint64_t offset,
                         struct error *err)
{
    struct followed_file *self = of_view(view);
    return stream_read_after(buffer_text(&self->prefix), self->stream, self->skip, to, size, offset,
                             err);
}

/* It has no times, so that nothing waits for them to settle. */
static int identify_view(struct stream *view, struct identity *out, struct error *err)
{
    const struct followed_file *self = of_view(view);
    *out = (struct identity){self->identity.device, self->identity.inode,
                             .size = view_offset(self, self->sampled.end)};
    return 0;
}

static void close_view(struct stream *view)
{
}

static bool awaits_more(const struct followed_file *self)
{
    return followed_file_may_grow(self) && (!self->is_removed || self->is_copy);
}

static bool is_being_written(struct stream *view)
{
    return awaits_more(of_view(view));
}

static int open_view(struct store *store, const char *path, struct stream **out, struct error *err)
{
    *out = &CONTAINER_OF(store, struct followed_file, view_store)->view;
    return 0;
}

struct followed_file *followed_file_new(const struct input_file *listed)
{
    struct followed_file *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (struct followed_file){
        .view_store.open = open_view,
        .view = {read_view, identify_view, close_view, .is_being_written = is_being_written},
        .listed = *listed,
        .hash = hash_stream_new()};
    if ((self->listed.path = strdup(listed->path)) && self->hash)
        return self;
    followed_file_free(self);
    return NULL;
}

void followed_file_free(struct followed_file *self)
{
    stream_close(&self->stream);
    buffer_free(&self->prefix);
    hash_stream_free(self->hash);
    free((char *)self->listed.path);
    free(self);
}

int followed_file_rename(struct followed_file *self, const char *path, struct error *err)
{
    char *copy = strdup(path);
    if (!copy)
        return error_no_memory(err);
    free((char *)self->listed.path);
    self->listed.path = copy;
    return 0;
}

void followed_file_reset(struct followed_file *self)
{
    buffer_free(&self->prefix);
    hash_stream_free(self->hash);
    self->hash = hash_stream_new();
    self->taken = self->sampled = (struct marks){0};
    self->skip = self->header_bytes = self->given_bytes = self->copied_bytes = 0;
    self->is_broken = self->is_copy = false;
}

/* Returns 0 if the file ends too soon, and otherwise 1. */
static int add_to_hash(struct hash_stream *hash, struct stream *file, uint64_t begin, uint64_t end,
                       struct error *err)
{
    char block[STEP_BYTES];
    for (ssize_t got; begin < end; begin += (uint64_t)got) {
        if ((got = file->read_at(file, block, MIN(sizeof block, end - begin), begin, err)) <= 0)
            return (int)got;
        hash_stream_add(hash, (struct text){block, (size_t)got});
    }
    return 1;
}

int followed_file_is_continued_by(const struct followed_file *self, struct stream *other,
                                  struct error *err)
{
    int likeness = marks_compare(&self->taken, other, err);
    if (likeness != LIKENESS_WHOLE || !self->hash)
        return likeness < 0 ? likeness : likeness == LIKENESS_WHOLE;
    struct hash_stream *hash = hash_stream_new();
    int is_same = hash ? add_to_hash(hash, other, self->skip, MAX(self->taken.end, self->skip), err)
                       : error_no_memory(err);
    is_same = is_same > 0 ? hash_stream_digest(hash) == hash_stream_digest(self->hash) : is_same;
    hash_stream_free(hash);
    return is_same;
}

/* A writer that keeps its offset leaves a hole where a truncated file had its lines. */
static int skip_hole(struct followed_file *self, struct error *err)
{
    char block[STEP_BYTES];
    for (ssize_t got = 1, zeros = 1; got && zeros == got; self->skip += (uint64_t)zeros) {
        if ((got = self->stream->read_at(self->stream, block, sizeof block, self->skip, err)) < 0)
            return (int)got;
        for (zeros = 0; zeros < got && !block[zeros];)
            zeros++;
    }
    return 0;
}

/* Drops an inherited header if the file has it anew. Returns 0 while that is too early to tell. */
static int settle_start(struct followed_file *self, struct error *err)
{
    SCOPED_BUFFER start = {0};
    self->skip = 0;
    if (skip_hole(self, err) < 0)
        return error_status(err);
    if (!self->prefix.size || self->prefix.size != self->header_bytes)
        return 1;
    if (!buffer_reserve(&start, self->prefix.size))
        return error_no_memory(err);
    ssize_t got =
        self->stream->read_at(self->stream, start.data, self->prefix.size, self->skip, err);
    if (got < 0 || memcmp(start.data, self->prefix.data, (size_t)got) != 0)
        return got < 0 ? (int)got : 1;
    if ((size_t)got == self->prefix.size)
        self->prefix.size = 0;
    return !self->prefix.size;
}

/* Moves `end` back to just after a line's end, or as far as what was taken. */
static int find_line_end(const struct followed_file *self, uint64_t *end, struct error *err)
{
    char block[STEP_BYTES];
    uint64_t least = MAX(self->taken.end, self->skip), size = *end;
    bool has_returns = false;
    while (*end > least && size - *end <= LIMIT_RECORD_BYTES) {
        size_t step = MIN(sizeof block, *end - least);
        ssize_t got = self->stream->read_at(self->stream, block, step, *end -= step, err);
        const char *last = got > 0 ? memrchr(block, '\n', (size_t)got) : NULL;
        *end += last ? (uint64_t)(last + 1 - block) : 0;
        if (last || got < 0)
            return failure_only(got);
        has_returns |= got && memchr(block, '\r', (size_t)got - 1);
    }
    if (*end > least || (has_returns && !view_offset(self, least)))
        return error_set(err, EINVAL, "%s: %s", self->listed.path,
                         has_returns ? "lines that end with CR alone cannot be followed"
                                     : TOO_LONG_RECORD);
    *end = self->taken.end;
    return 0;
}

static uint64_t first_row_offset(const struct followed_file *self)
{
    return self->skip + self->header_bytes - MIN(self->header_bytes, self->prefix.size);
}

/* An edit may miss the marks. One that comes with no growth is worth reading all for. */
static int is_intact(const struct followed_file *self, struct identity now, struct error *err)
{
    if (now.size < self->taken.end ||
        (!followed_file_may_grow(self) && self->taken.end && now.size != self->taken.end))
        return 0;
    if (now.size == self->identity.size && now.modified_nanos != self->identity.modified_nanos)
        return followed_file_is_continued_by(self, self->stream, err);
    int likeness = marks_compare(&self->taken, self->stream, err);
    return likeness < 0 ? likeness : likeness == LIKENESS_WHOLE;
}

int followed_file_sample(struct followed_file *self, struct error *err)
{
    struct identity now;
    struct stat status;
    /* First, so that the size of a removed file is its last. */
    self->is_removed =
        fstat(self->stream->descriptor(self->stream), &status) == 0 && !status.st_nlink;
    if (self->stream->identify(self->stream, &now, err) < 0)
        return error_status(err);
    self->sampled = self->taken;
    int goes_on = self->state == FILE_FOLLOWED ? is_intact(self, now, err) : 1;
    self->is_broken = !goes_on;
    if (goes_on <= 0)
        return goes_on;
    if (!identity_equal(&now, &self->identity))
        self->since = clock_nanos(CLOCK_MONOTONIC);
    self->identity = now;
    if (self->state != FILE_FOLLOWED || now.size == self->taken.end)
        return 0;
    if (followed_file_may_grow(self) && !self->taken.end &&
        (goes_on = settle_start(self, err)) <= 0)
        return goes_on;
    if (awaits_more(self) && find_line_end(self, &now.size, err) < 0)
        return error_status(err);
    /* If it has just been cut, the check after the round finds that. */
    self->sampled = (struct marks){0};
    return failure_only(
        marks_take(&self->sampled, self->stream, first_row_offset(self), now.size, err));
}

static void describe_view(struct followed_file *self, struct input_file *out)
{
    *out = self->listed;
    out->store = &self->view_store;
    out->start_offset = self->given_bytes;
    identify_view(&self->view, &out->identity, NULL);
}

bool followed_file_view(struct followed_file *self, struct input_file *out)
{
    if (!self->stream || self->state != FILE_FOLLOWED || self->is_broken)
        return false;
    describe_view(self, out);
    return self->sampled.end > self->taken.end ||
           (!awaits_more(self) && self->given_bytes < out->identity.size);
}

void followed_file_view_all(struct followed_file *self, struct input_file *out)
{
    self->sampled.begin = self->sampled.end = self->identity.size;
    describe_view(self, out);
}

void followed_file_note_rows(struct followed_file *self, uint64_t first, uint64_t unfinished)
{
    uint64_t size = view_offset(self, self->sampled.end);
    /* Until a file has a row, its header may grow. */
    if (self->given_bytes <= self->header_bytes && followed_file_may_grow(self))
        self->header_bytes = MIN(first, size);
    self->given_bytes = MIN(unfinished, size);
}

static void forget_hash(struct followed_file *self)
{
    hash_stream_free(self->hash);
    self->hash = NULL;
}

int followed_file_take(struct followed_file *self, struct error *err)
{
    struct marks of_rows = {0};
    if (self->state != FILE_FOLLOWED || self->sampled.end <= self->taken.end)
        return 0;
    int is_read = !self->hash
                      ? 1
                      : add_to_hash(self->hash, self->stream, MAX(self->taken.end, self->skip),
                                    self->sampled.end, err);
    if (is_read > 0)
        is_read =
            marks_take(&of_rows, self->stream, first_row_offset(self), self->sampled.end, err);
    int likeness = is_read > 0 ? marks_compare(&self->sampled, self->stream, err) : is_read;
    self->taken = self->sampled = likeness == LIKENESS_WHOLE ? of_rows : self->sampled;
    if (likeness != LIKENESS_WHOLE)
        forget_hash(self);
    return failure_only(likeness);
}

int followed_file_pass_over(struct followed_file *self, struct error *err)
{
    forget_hash(self);
    self->is_copy = true;
    int status = followed_file_sample(self, err);
    self->taken = self->sampled;
    self->given_bytes = view_offset(self, self->taken.end);
    return status;
}

static int append_view(struct followed_file *self, uint64_t begin, uint64_t end, struct buffer *out,
                       struct error *err)
{
    if (begin >= end)
        return 0;
    char *room = buffer_reserve(out, end - begin);
    ssize_t got =
        room ? read_view(&self->view, room, end - begin, begin, err) : error_no_memory(err);
    out->size += (size_t)MAX(got, 0);
    return failure_only(got);
}

int followed_file_skip_to_end(struct followed_file *self, struct error *err)
{
    forget_hash(self);
    self->given_bytes = view_offset(self, self->identity.size);
    int status =
        marks_take(&self->taken, self->stream, first_row_offset(self), self->identity.size, err);
    self->sampled = self->taken;
    return failure_only(status);
}

int followed_file_pass_on(struct followed_file *self, struct followed_file *heir, struct error *err)
{
    uint64_t size = view_offset(self, self->identity.size);
    if (append_view(self, 0, self->header_bytes, &heir->prefix, err) < 0 ||
        append_view(self, self->given_bytes, size, &heir->prefix, err) < 0)
        return error_status(err);
    heir->given_bytes = heir->header_bytes = MIN(self->header_bytes, heir->prefix.size);
    return followed_file_skip_to_end(self, err);
}
