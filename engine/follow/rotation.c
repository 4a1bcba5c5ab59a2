/* Tells a new file of rows from a copy of one that is followed. docs/following.md has the rules. */
#include "engine/base/clock.h"
#include "engine/base/path.h"
#include "engine/follow/tracker.h"
#include "engine/follow/unpacked.h"
#include "engine/io/input.h"

/* For which a file that cannot grow must stay as it is, and a listing may miss a copy. */
static const int64_t WHOLE_NANOS = NANOS_PER_SECOND, MISSED_NANOS = 200 * NANOS_PER_MILLI;

bool path_is_rotated(const char *path, const char *live)
{
    size_t size = strlen(live);
    return !strncmp(path, live, size) && is_one_of(path[size], ".-_") && is_digit(path[size + 1]) &&
           !strchr(path + size, '/');
}

/* Whether it lies in that file's folder, and its name starts as that one's does before any dot. */
static bool is_named_after(const struct followed_file *file, const struct followed_file *other)
{
    const char *base = path_base(other->listed.path);
    size_t size = (size_t)(base - other->listed.path) + strcspn(base, ".");
    return file != other && !strncmp(file->listed.path, other->listed.path, size) &&
           !strchr(file->listed.path + size, '/');
}

static void follow(struct tracker *self, struct followed_file *file)
{
    file->state = FILE_FOLLOWED;
    file->rank = ++self->ranks;
    self->has_news = true;
}

static int follow_as_copy(struct tracker *self, struct followed_file *file, struct error *err)
{
    follow(self, file);
    file->is_copy = true;
    return followed_file_skip_to_end(file, err);
}

/* What was read of `known` counts for the file of `other`, which gets the old file, all unread. */
static void swap_files(struct tracker *self, struct followed_file *known,
                       struct followed_file *other)
{
    SWAP(known->stream, other->stream);
    SWAP(known->listed.path, other->listed.path);
    SWAP(known->identity, other->identity);
    SWAP(known->watch, other->watch);
    SWAP(known->is_named, other->is_named);
    SWAP(known->is_removed, other->is_removed);
    SWAP(known->is_unpacked, other->is_unpacked);
    known->is_broken = false;
    known->sampled = known->taken;
    self->has_news = true;
}

/* Whether all of `file` is still at the start of `live`, which it may be being copied from. */
static int is_start_of(struct followed_file *file, const struct followed_file *live,
                       struct error *err)
{
    struct marks marks;
    int is_read = marks_take(&marks, file->stream, 0, file->identity.size, err);
    int likeness = is_read > 0 ? marks_compare(&marks, live->stream, err) : LIKENESS_WHOLE;
    if (is_read > 0 && likeness == LIKENESS_WHOLE)
        file->copied_bytes = file->identity.size;
    return err->code ? error_status(err) : likeness == LIKENESS_WHOLE;
}

/* Returns whether `copy` has what `live` had before it was truncated, and has taken its place. */
static int take_as_copy(struct tracker *self, struct followed_file *live,
                        struct followed_file *copy, struct error *err)
{
    int left = marks_compare(&live->taken, live->stream, err);
    int likeness = marks_compare(&live->taken, copy->stream, err);
    bool was_emptied = live->is_broken && (left == LIKENESS_NONE || !marks_size(&live->taken));
    bool is_rotated = path_is_rotated(copy->listed.path, live->listed.path);
    if (err->code || likeness < LIKENESS_SHORTER ||
        !(was_emptied || (is_rotated && likeness == LIKENESS_WHOLE && left != LIKENESS_PART)))
        return err->code ? error_status(err) : 0;
    swap_files(self, live, copy);
    follow(self, copy);
    copy->state = FILE_AWAITS_COPY;
    live->heir = copy;
    live->is_copy = true;
    if (live->stream->identify(live->stream, &live->identity, err) < 0)
        return error_status(err);
    /* Lines that came after the copying, and were read before the truncation, are only here. */
    return (likeness == LIKENESS_SHORTER ? followed_file_skip_to_end(live, err) : 0) ?: 1;
}

static int refuse_change(const struct followed_file *file, const char *change, struct error *err)
{
    return error_set(err, EIO, "%s %s, which is no append; read the result again",
                     file->listed.path, change);
}

/* As an editor or rsync does it. Returns whether some file had its name until it took that. */
static int settle_replacement(struct tracker *self, struct followed_file *file, struct error *err)
{
    struct followed_file *old;
    FOR_FOLLOWED_FILES (old, self) {
        if (old->state != FILE_FOLLOWED || !old->stream || !old->is_removed || old->is_copy ||
            old->has_departed || strcmp(old->listed.path, file->listed.path) != 0)
            continue;
        int goes_on = followed_file_is_continued_by(old, file->stream, err);
        if (goes_on <= 0)
            return goes_on ?: refuse_change(old, "was replaced", err);
        swap_files(self, old, file);
        return follow_as_copy(self, file, err) ?: 1;
    }
    return 0;
}

static bool has_rotated_name(const struct tracker *self, const struct followed_file *file)
{
    struct followed_file *live;
    FOR_FOLLOWED_FILES (live, self)
        if (path_is_rotated(file->listed.path, live->listed.path))
            return true;
    return false;
}

static int settle_growing(struct tracker *self, struct followed_file *file, struct error *err)
{
    struct followed_file *live;
    if (self->awaits_packing)
        return 0;
    FOR_FOLLOWED_FILES (live, self) {
        if (!is_named_after(file, live) || live->state == FILE_UNDECIDED || !live->stream ||
            live->is_copy || !live->is_named || !followed_file_may_grow(live) ||
            path_is_rotated(live->listed.path, file->listed.path))
            continue;
        if (live->state == FILE_AWAITS_COPY)
            return 0;
        int is_settled = is_start_of(file, live, err) ?: take_as_copy(self, live, file, err);
        /* The rows of a truncated file's own copy come first. */
        if (is_settled ||
            (live->is_broken && path_is_rotated(file->listed.path, live->listed.path)))
            return failure_only(is_settled);
    }
    /* It stays a copy when its original goes. */
    if (file->copied_bytes && file->copied_bytes == file->identity.size)
        return follow_as_copy(self, file, err);
    follow(self, file);
    return 0;
}

/* Sets `failure` if it cannot be read so far. */
static bool is_packed_from(struct followed_file *file, const struct followed_file *plain,
                           struct error *failure)
{
    struct marks marks = plain->taken;
    struct input_file whole;
    SCOPED_INPUT *input = NULL;
    char head[MARK_BYTES];
    if (!is_named_after(file, plain) || !followed_file_may_grow(plain) || plain->is_broken ||
        !marks_size(&marks))
        return false;
    /* One that is still open may have more than has been taken. */
    if (plain->stream && marks_size(&marks) < MARK_BYTES &&
        marks_take(&marks, plain->stream, marks.begin, plain->identity.size, failure) <= 0)
        return false;
    followed_file_view_all(file, &whole);
    ssize_t got = input_open(&whole, false, &input, failure)
                      ?: input_read(input, head, sizeof head, marks.begin, failure);
    return got == (ssize_t)marks_size(&marks) && !memcmp(head, marks.head, (size_t)got);
}

/* Returns whether it is known to hold only what another file has given. */
static bool pass_over_if_known(struct tracker *self, struct followed_file *file,
                               struct error *failure, struct error *err)
{
    struct followed_file *plain;
    FOR_FOLLOWED_FILES (plain, self) {
        if (is_packed_from(file, plain, failure)) {
            follow_as_copy(self, file, err);
            return true;
        }
    }
    return false;
}

/* For one that is read whole. */
static bool is_at_rest(struct tracker *self, const struct followed_file *file)
{
    int64_t left = file->since + WHOLE_NANOS - clock_nanos(CLOCK_MONOTONIC);
    if (left > 0)
        tracker_look_within(self, left);
    return left <= 0;
}

/* A rotated file may have been compressed, and removed, before it was ever seen. */
static void unpack(struct tracker *self, struct followed_file *file, struct error *err)
{
    struct input_file whole;
    struct error failure = {0};
    if (pass_over_if_known(self, file, &failure, err))
        return;
    followed_file_view_all(file, &whole);
    if (!failure.code && whole.identity.size &&
        unpacked_open(&whole, self->scratch_folder, &file->stream, &failure) == 0) {
        file->listed.compression = NULL;
        file->is_unpacked = self->has_news = true;
        followed_file_sample(file, err);
    } else if (failure.code && is_at_rest(self, file)) {
        error_copy(err, &failure);
    }
    self->awaits_packing |= file->is_unpacked || !is_at_rest(self, file);
}

/* Its plain form comes first, if that is still there. */
static void settle_unpacked(struct tracker *self, struct followed_file *file, struct error *err)
{
    struct followed_file *plain;
    if (pass_over_if_known(self, file, err, err))
        return;
    FOR_FOLLOWED_FILES (plain, self)
        if (is_named_after(file, plain) && plain->stream && !plain->is_unpacked &&
            followed_file_may_grow(plain) && is_start_of(file, plain, err))
            return;
    settle_growing(self, file, err);
}

static void settle_whole(struct tracker *self, struct followed_file *file, struct error *err)
{
    /* A round reports what cannot be read. */
    if (is_at_rest(self, file) &&
        !(file->listed.compression && pass_over_if_known(self, file, &(struct error){0}, err)))
        follow(self, file);
}

static bool is_packed_rotation(const struct tracker *self, const struct followed_file *file)
{
    return file->listed.compression && file->listed.format->may_grow && !file->listed.transcoder &&
           has_rotated_name(self, file);
}

static void settle_new(struct tracker *self, struct followed_file *file, struct error *err)
{
    if (settle_replacement(self, file, err) || is_packed_rotation(self, file))
        return;
    if (file->is_unpacked)
        settle_unpacked(self, file, err);
    else if (followed_file_may_grow(file))
        settle_growing(self, file, err);
    else
        settle_whole(self, file, err);
}

struct copy_search {
    struct tracker *tracker;
    struct followed_file *live;
    struct error *err;
};

/* Ends the listing on finding the copy. */
static int try_entry(void *context, const char *name, const struct store_entry *entry)
{
    const struct copy_search *search = context;
    const struct followed_file *live = search->live;
    struct path path = path_join(path_parent(live->listed.path).text, name);
    struct input_file listed = live->listed;
    struct followed_file *copy;
    SCOPED_STREAM *stream = NULL;
    struct error ignored = {0};
    listed.path = path.text;
    listed.identity = entry->identity;
    if (entry->kind != ENTRY_FILE ||
        listed.store->open(listed.store, path.text, &stream, &ignored) < 0 ||
        marks_compare(&live->taken, stream, &ignored) < LIKENESS_SHORTER)
        return 0;
    if (tracker_add(search->tracker, &listed, &copy, search->err) < 0 || !copy)
        return search->err->code;
    return take_as_copy(search->tracker, search->live, copy, search->err)
               ?: follow_as_copy(search->tracker, copy, search->err);
}

static int settle_broken(struct tracker *self, struct followed_file *file, struct error *err)
{
    struct store *store = self->catalog->store;
    /* The next copy is being written over it. */
    if (!file->heir && (file->is_copy || has_rotated_name(self, file))) {
        followed_file_reset(file);
        file->state = FILE_UNDECIDED;
        self->has_news = true;
        return 0;
    }
    bool was_emptied = followed_file_may_grow(file) && marks_size(&file->taken) &&
                       marks_compare(&file->taken, file->stream, err) == LIKENESS_NONE;
    if (was_emptied && !file->heir)
        store->list(store, path_parent(file->listed.path).text, try_entry,
                    &(struct copy_search){self, file, err}, &(struct error){0});
    if (err->code || !file->is_broken)
        return err->code ? error_status(err) : 0;
    int64_t now = clock_nanos(CLOCK_MONOTONIC);
    self->broken_since = self->broken_since ?: now;
    tracker_look_within(self, MISSED_NANOS);
    if (now - self->broken_since < MISSED_NANOS)
        return 0;
    return refuse_change(file,
                         !followed_file_may_grow(file) ? "is read as a whole, and has changed"
                         : was_emptied ? "was truncated or rewritten, with no copy left beside it"
                                       : "was edited",
                         err);
}

int rotation_settle(struct tracker *self, struct error *err)
{
    struct followed_file *file;
    bool has_broken = false;
    self->awaits_packing = false;
    FOR_FOLLOWED_FILES (file, self)
        if (!err->code && file->state == FILE_UNDECIDED && is_packed_rotation(self, file))
            unpack(self, file, err);
    FOR_FOLLOWED_FILES (file, self)
        if (!err->code && file->state == FILE_UNDECIDED)
            settle_new(self, file, err);
    FOR_FOLLOWED_FILES (file, self) {
        if (!err->code && file->is_broken && !self->has_news && !self->awaits_packing)
            settle_broken(self, file, err);
        has_broken |= file->is_broken;
    }
    self->broken_since = has_broken ? self->broken_since : 0;
    return err->code ? error_status(err) : 0;
}
