/* Where the new rows of each file begin and end. */
#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/base/limits.h"
#include "engine/jobs/increment/inventory.h"

static int read_bytes(struct inventory *self, struct found_file *file, uint64_t offset, size_t size,
                      struct text *out, struct error *err)
{
    struct input_file room;
    SCOPED_INPUT *input = NULL;
    char *bytes = arena_alloc(&self->arena, size + 1);
    ssize_t got = bytes ? inventory_open(self, file, &room, &input, err) : error_no_memory(err);
    if (got == 0)
        got = input_read(input, bytes, size, offset, err);
    *out = (struct text){bytes, (size_t)MAX(got, 0)};
    return failure_only(got);
}

static bool has_writer(const struct input_file *listed)
{
    SCOPED_STREAM *stream = NULL;
    if (input_file_open(listed, &stream, &(struct error){0}) < 0)
        return true;
    return stream->descriptor ? file_writers(stream->descriptor(stream)) == WRITERS_SOME
                              : stream->is_being_written && stream->is_being_written(stream);
}

/* Whether a last line or record with no end may yet get one. */
static bool may_go_on(struct found_file *file)
{
    const struct input_file *listed = &file->view.listed;
    int64_t age = clock_nanos(CLOCK_REALTIME) - listed->identity.modified_nanos;
    if (listed->compression || listed->access != ACCESS_ANYWHERE)
        return false;
    if ((!file->live && file->next.traits & KNOWN_TO_GROW) ||
        (listed->identity.modified_nanos > 1 && has_writer(listed)))
        return true;
    return file->waits_for_quiet = !file->live && age < QUIET_NANOS && age > -QUIET_NANOS;
}

/* What was known at a live path, if that file has since been cut back to nothing. */
static const struct known_file *find_truncated(const struct inventory *self, const char *live)
{
    struct place place = inventory_place(self, text_of(live));
    return place.found && place.known && !place.found->known &&
                   place.found->view.listed.identity.inode == place.known->identity.inode
               ? place.known
               : NULL;
}

/* The line that a copy ends in the middle of goes on in the file that was truncated. */
static int take_cut_line(struct inventory *self, const struct known_file *truncated,
                         struct text *out, struct error *err)
{
    struct found_file *copy = *inventory_owner(self, truncated);
    const struct file_reading *reading = copy ? &copy->reading : NULL;
    if (!copy || copy->verdict != FOUND_READ || reading->line_end < truncated->contents.length ||
        reading->contents.length - reading->line_end > LIMIT_RECORD_BYTES)
        return 0;
    copy->has_cut_line = true;
    return read_bytes(self, copy, reading->line_end, reading->contents.length - reading->line_end,
                      out, err);
}

/* A writer does not know that its file was truncated, and so writes no header anew. */
static int inherit(struct inventory *self, struct found_file *file, struct error *err)
{
    const struct known_file *truncated = find_truncated(self, file->live ?: file->view.listed.path);
    struct text start, cut_line = text_of("");
    if (!truncated)
        return 0;
    struct text header = truncated->header;
    if (read_bytes(self, file, 0, header.size, &start, err) < 0)
        return error_status(err);
    if (header.size && text_equal(start, header))
        return 0;
    if (!file->live && !truncated->contents.length)
        cut_line = text_between(truncated->prefix.data + MIN(header.size, truncated->prefix.size),
                                truncated->prefix.data + truncated->prefix.size);
    else if (!file->live && take_cut_line(self, truncated, &cut_line, err) < 0)
        return error_status(err);
    char *prefix = arena_alloc(&self->arena, header.size + cut_line.size + 1);
    if (!prefix)
        return error_no_memory(err);
    memcpy(mempcpy(prefix, header.data, header.size), cut_line.data, cut_line.size);
    file->next.prefix = (struct text){prefix, header.size + cut_line.size};
    file->next.header = header;
    return 0;
}

/* After a last line that was taken as it was, only its end may come. */
static int pass_line_end(struct inventory *self, struct found_file *file, struct error *err)
{
    struct text next;
    if (read_bytes(self, file, file->known->contents.length, 2, &next, err) < 0)
        return error_status(err);
    size_t size = text_is(next, "\r\n") ? 2 : next.size && *next.data == '\n';
    file->start_offset += size;
    return size || text_is(next, "\r")
               ? 0
               : error_set(
                     err, EINVAL,
                     "%s: its last line had no end, and has gone on since it was written as a "
                     "row. To have all of the file taken as new, move it away for one run",
                     file->view.listed.path);
}

static int cut_contents(struct inventory *self, struct found_file *file, uint64_t end,
                        struct error *err)
{
    struct input_file room;
    SCOPED_INPUT *input = NULL;
    if (end < file->reading.contents.length && inventory_open(self, file, &room, &input, err) < 0)
        return error_status(err);
    return contents_cut(input, &file->reading.contents, end, &self->arena, &file->next.contents,
                        err);
}

static int settle_end(struct inventory *self, struct found_file *file, struct error *err)
{
    const struct known_file *known = file->known;
    struct known_file *next = &file->next;
    const struct known_file *before = inventory_place(self, text_of(next->path)).known;
    uint64_t length = file->reading.contents.length, old = known ? known->contents.length : 0;
    if (before && (known ? known == before : !known_file_has_rows(before)) &&
        (before->traits & KNOWN_TO_GROW ||
         (before->identity.size && before->identity.size < next->identity.size)))
        next->traits |= KNOWN_TO_GROW;
    bool may_grow = inventory_may_grow(self, file);
    bool goes_on = may_grow && (file->has_cut_line || may_go_on(file));
    uint64_t end = goes_on ? MAX(file->reading.line_end, old) : length;
    if (may_grow && end > file->reading.line_end)
        next->traits |= KNOWN_MID_LINE;
    if (cut_contents(self, file, end, err) < 0 || (known && known->traits & KNOWN_MID_LINE &&
                                                   end > old && pass_line_end(self, file, err) < 0))
        return error_status(err);
    file->waits_for_quiet &= end < length;
    file->has_news =
        end && next->prefix.size + end > file->start_offset && !(file->is_beside && self->is_first);
    next->given = end ? next->prefix.size + end : 0;
    if (end < length && !file->has_cut_line)
        next->traits &= ~(unsigned)KNOWN_SETTLED;
    file->end = end;
    file->view.may_go_on = goes_on && !file->has_cut_line;
    return 0;
}

static void begin_next(struct found_file *file)
{
    file->next = file->known ? *file->known
                             : (struct known_file){.prefix = text_of(""), .header = text_of("")};
    file->next.path = file->view.listed.path;
    file->next.identity = file->view.listed.identity;
    file->next.gone_since = 0;
    file->start_offset = file->next.given;
    if (file->verdict == FOUND_READ)
        file->next.traits = file->was_settled ? KNOWN_SETTLED : 0;
}

int inventory_find_news(struct inventory *self, struct error *err)
{
    struct found_file *file;
    FOR_FOUND_FILES (file, self)
        begin_next(file);
    FOR_FOUND_FILES (file, self)
        if (file->verdict == FOUND_READ && !file->known && inventory_may_grow(self, file) &&
            inherit(self, file, err) < 0)
            return error_status(err);
    FOR_FOUND_FILES (file, self) {
        if (file->verdict != FOUND_READ)
            continue;
        if (settle_end(self, file, err) < 0)
            return error_status(err);
        /* A line that has gone to another file is not to be taken here later. */
        if (file->has_cut_line) {
            file->next.contents = file->reading.contents;
            file->next.given = file->next.prefix.size + file->reading.contents.length;
        }
    }
    return 0;
}

static int verify(struct inventory *self, struct found_file *file, struct error *err)
{
    const struct input_file *listed = &file->view.listed;
    struct store_entry now;
    bool is_same =
        listed->store->stat(listed->store, listed->path, &now, &(struct error){0}) == 0 &&
        identity_equal(&now.identity, &listed->identity);
    if (is_same && file->was_settled)
        return 0;
    /* Its end was taken to be final. */
    if (!is_same && (file->has_cut_line || file->next.traits & KNOWN_MID_LINE))
        return input_file_changed(listed, err);
    struct input_file room;
    SCOPED_INPUT *input = NULL;
    file->view.prefix = text_of("");
    int stands = inventory_open(self, file, &room, &input, err)
                     ?: contents_verify(input, &file->next.contents,
                                        file->known ? file->known->contents.length : 0, err);
    return stands ? failure_only(stands) : input_file_changed(listed, err);
}

int inventory_verify(struct inventory *self, struct error *err)
{
    struct found_file *file;
    FOR_FOUND_FILES (file, self) {
        stream_close(&file->view.unpacked);
        if ((file->has_news || file->has_cut_line) && verify(self, file, err) < 0)
            return error_status(err);
    }
    return 0;
}
