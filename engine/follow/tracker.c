#include "engine/follow/tracker.h"

#include "engine/base/clock.h"
#include "engine/base/limits.h"
#include "engine/base/path.h"

enum { MOST_LOOKS = 4, MOST_UNSTEADY_LOOKS = 16 };

/* How long a file is kept that has lost its name: for its compressed form, or for its writer. */
static const int64_t REMOVED_NANOS = 60 * NANOS_PER_SECOND, MOVED_NANOS = 3600 * NANOS_PER_SECOND;

static void depart(struct watcher *watcher, const char *name)
{
    struct followed_file *file;
    struct tracker *self = CONTAINER_OF(watcher, struct tracker, watcher);
    self->departures++;
    FOR_FOLLOWED_FILES (file, self)
        file->has_departed |= !strcmp(path_base(file->listed.path), name);
}

int tracker_open(struct tracker *self, struct error *err)
{
    self->watcher.depart = depart;
    return watcher_open(&self->watcher, err);
}

void tracker_free(struct tracker *self)
{
    struct followed_file *file;
    FOR_FOLLOWED_FILES (file, self)
        followed_file_free(file);
    buffer_free(&self->files);
    listing_free(&self->named);
    if (self->watcher.depart)
        watcher_close(&self->watcher);
}

static struct followed_file *find(const struct tracker *self, const struct identity *identity)
{
    struct followed_file *file;
    FOR_FOLLOWED_FILES (file, self)
        if (file->stream && identity_is_same_file(&file->identity, identity))
            return file;
    return NULL;
}

static int note_name(struct followed_file *file, const char *path, struct error *err)
{
    bool is_renamed = !file->is_named && strcmp(file->listed.path, path) != 0;
    file->is_named = true;
    file->has_departed = false;
    return is_renamed ? followed_file_rename(file, path, err) : 0;
}

static int refuse_remote(const char *path, struct error *err)
{
    return error_set(err, EINVAL, "%s cannot be followed, since it is no local file", path);
}

int tracker_add(struct tracker *self, const struct input_file *listed, struct followed_file **out,
                struct error *err)
{
    struct followed_file *file = find(self, &listed->identity);
    *out = NULL;
    if (file)
        return note_name(file, listed->path, err);
    if (listed->access != ACCESS_ANYWHERE)
        return refuse_remote(listed->path, err);
    if (!buffer_reserve(&self->files, sizeof file) || !(file = followed_file_new(listed)))
        return error_no_memory(err);
    struct error failure = {0};
    int status = listed->store->open(listed->store, file->listed.path, &file->stream, &failure);
    if (status == 0)
        status = file->stream->descriptor ? followed_file_sample(file, &failure)
                                          : refuse_remote(listed->path, &failure);
    /* Another file may have taken the name meanwhile. */
    bool is_new = status == 0 && identity_is_same_file(&file->identity, &listed->identity);
    if (is_new && (file->watch = watcher_add_file(&self->watcher, file->stream, &failure)) >= 0) {
        file->is_named = true;
        buffer_append(&self->files, &file, sizeof file);
        *out = file;
    } else {
        followed_file_free(file);
    }
    self->has_news = true;
    return failure.code && failure.code != ENOENT ? error_copy(err, &failure) : 0;
}

struct folder_walk {
    struct tracker *tracker;
    const char *folder;
    const struct input_file *live, *end; /* the listed files of that folder */
    struct error *err;
};

static int watch_folders(struct tracker *self, const char *folder, struct error *err);

static int watch_subfolder(void *context, const char *name, const struct store_entry *entry)
{
    const struct folder_walk *walk = context;
    return entry->kind == ENTRY_FOLDER && !entry->is_link && !name_is_hidden(name)
               ? watch_folders(walk->tracker, path_join(walk->folder, name).text, walk->err)
               : 0;
}

/* One that cannot be opened is left for the listing to report. */
static int watch_folder(struct tracker *self, const char *folder, struct error *err)
{
    struct store *store = self->catalog->store;
    SCOPED_STREAM *stream = NULL;
    return store->open(store, folder, &stream, &(struct error){0}) == 0 && stream->descriptor
               ? watcher_add_folder(&self->watcher, stream, err)
               : 0;
}

static int watch_folders(struct tracker *self, const char *folder, struct error *err)
{
    struct store *store = self->catalog->store;
    struct folder_walk walk = {self, folder, .err = err};
    if (watch_folder(self, folder, err) == 0)
        store->list(store, folder, watch_subfolder, &walk, &(struct error){0});
    return err->code ? error_status(err) : 0;
}

static int watch_source(struct tracker *self, struct error *err)
{
    struct store *store = self->catalog->store;
    const char *source = self->query->source;
    struct store_entry entry;
    self->watcher.has_new_folder = false;
    if (*source && watch_folder(self, path_parent(source).text, err) < 0)
        return error_status(err);
    return store->stat(store, source, &entry, &(struct error){0}) == 0 && entry.kind == ENTRY_FOLDER
               ? watch_folders(self, source, err)
               : 0;
}

/* A rotated file that the source does not take in may hold rows that were written under its name.
 */
static int add_rotated(void *context, const char *name, const struct store_entry *entry)
{
    const struct folder_walk *walk = context;
    struct tracker *self = walk->tracker;
    struct path path = path_join(walk->folder, name);
    const struct input_file *live = walk->live;
    while (live < walk->end && !path_is_rotated(path.text, live->path))
        live++;
    if (live == walk->end || entry->kind != ENTRY_FILE || !live->format->may_grow ||
        input_file_is_decoded(live))
        return 0;
    struct input_file rotated = *live;
    struct followed_file *file;
    struct error failure = {0};
    rotated.path = path.text;
    rotated.identity = entry->identity;
    rotated.compression =
        catalog_strip_compression(self->catalog, &(struct text){name, strlen(name)});
    if (tracker_add(self, &rotated, &file, &failure) < 0)
        return failure.code == EACCES && !self->has_looked ? 0 : error_copy(walk->err, &failure);
    if (!file || self->has_looked)
        return 0;
    file->state = FILE_FOLLOWED;
    return followed_file_pass_over(file, walk->err);
}

static int add_listed(struct tracker *self, const struct listing *listing, struct error *err)
{
    const struct input_file *begin = listing_file(listing, 0),
                            *end = begin + listing_count(listing);
    if (end - begin > LIMIT_FOLLOWED_FILES)
        return error_set(err, EINVAL,
                         "the source passes the limit of 1,000 files to follow; files: picks some");
    for (const struct input_file *listed = begin; listed < end; listed++) {
        struct followed_file *file;
        if (tracker_add(self, listed, &file, err) < 0)
            return error_status(err);
        if (file && !self->has_looked) {
            file->state = FILE_FOLLOWED;
            file->rank = ++self->ranks;
        }
    }
    return 0;
}

static int add_rotations(struct tracker *self, struct error *err)
{
    const struct input_file *begin = listing_file(&self->named, 0),
                            *end = begin + listing_count(&self->named);
    struct store *store = self->catalog->store;
    for (struct folder_walk walk = {self, NULL, begin, begin, err}; walk.live < end && !err->code;
         walk.live = walk.end) {
        struct path folder = path_parent(walk.live->path);
        while (walk.end < end && !strcmp(path_parent(walk.end->path).text, folder.text))
            walk.end++;
        walk.folder = folder.text;
        store->list(store, folder.text, add_rotated, &walk, &(struct error){0});
    }
    return err->code ? error_status(err) : 0;
}

/* Once it has been found, a source may have no file for a while. */
static int find_files(struct tracker *self, struct error *err)
{
    struct listing listing = {.awaits_files = self->has_looked};
    struct error failure = {0};
    int status = listing_make(self->catalog, self->query, NULL, &listing, &failure);
    if (status < 0)
        status = status == -ENOENT && self->has_looked ? 0 : error_copy(err, &failure);
    else if (listing_count(&listing) && (status = add_listed(self, &listing, err)) == 0)
        SWAP(listing, self->named);
    listing_free(&listing);
    return status ?: add_rotations(self, err);
}

/* As the 2 of app.log.2, which is older than app.log.1 even if their times are equal. */
static long rotations_of(const char *path)
{
    const char *dot = strrchr(path_base(path), '.');
    return dot && strlen(dot) <= 4 ? strtol(dot + 1, NULL, 10) : 0;
}

static int compare_files(const void *a, const void *b)
{
    const struct followed_file *x = *(void *const *)a, *y = *(void *const *)b;
    if (x->state != FILE_UNDECIDED || y->state != FILE_UNDECIDED)
        return COMPARE(x->state ? x->rank : UINT64_MAX, y->state ? y->rank : UINT64_MAX);
    const char *first = x->listed.path, *second = y->listed.path;
    return COMPARE(x->identity.modified_nanos, y->identity.modified_nanos)
        ?: COMPARE(rotations_of(second), rotations_of(first))
        ?: path_is_rotated(second, first) - path_is_rotated(first, second)
        ?: strcmp(first, second);
}

static void sort_files(struct tracker *self)
{
    if (self->files.size)
        qsort(self->files.data, BUFFER_COUNT(&self->files, void *), sizeof(void *), compare_files);
}

/* Samples come first, so that the listing has any copy of what they found gone. */
static int look_once(struct tracker *self, struct error *err)
{
    struct followed_file *file;
    self->has_news = false;
    self->wait_nanos = -1;
    if (self->watcher.has_new_folder && watch_source(self, err) < 0)
        return error_status(err);
    FOR_FOLLOWED_FILES (file, self) {
        file->is_named = false;
        if (file->stream && followed_file_sample(file, err) < 0)
            return error_status(err);
    }
    uint64_t departures = self->departures;
    if (find_files(self, err) < 0)
        return error_status(err);
    self->has_looked = true;
    /* A listing may miss a file that is renamed meanwhile, whose rows would then come too late. */
    watcher_drain(&self->watcher);
    if (self->departures != departures && ++self->unsteady_looks < MOST_UNSTEADY_LOOKS) {
        self->has_news = true;
        return 0;
    }
    self->unsteady_looks = 0;
    sort_files(self);
    return rotation_settle(self, err);
}

/* Nothing shows whether one with few rows yet was truncated, until its rotated files are settled.
 */
static void hold_back_unmarked(struct tracker *self)
{
    struct followed_file *live, *file;
    FOR_FOLLOWED_FILES (file, self)
        if (file->state == FILE_UNDECIDED)
            FOR_FOLLOWED_FILES (live, self)
                if (marks_size(&live->taken) < MARK_BYTES &&
                    path_is_rotated(file->listed.path, live->listed.path))
                    live->sampled = live->taken;
}

int tracker_look(struct tracker *self, struct error *err)
{
    for (int looks = 0; looks < MOST_LOOKS && (!looks || self->has_news); looks++)
        if (look_once(self, err) < 0)
            return error_status(err);
    sort_files(self);
    if (self->has_news || self->awaits_packing)
        hold_back_unmarked(self);
    return 0;
}

int tracker_list_views(struct tracker *self, struct listing *out, struct error *err)
{
    struct followed_file *file;
    struct input_file view;
    FOR_FOLLOWED_FILES (file, self)
        if (followed_file_view(file, &view))
            buffer_append(&out->files, &view, sizeof view);
    return buffer_check(&out->files, err);
}

int tracker_check(struct tracker *self, struct error *err)
{
    struct followed_file *file;
    FOR_FOLLOWED_FILES (file, self) {
        if (!followed_file_view(file, &(struct input_file){0}))
            continue;
        int earlier = marks_compare(&file->taken, file->stream, err);
        int later = marks_compare(&file->sampled, file->stream, err);
        if (earlier != LIKENESS_WHOLE || later != LIKENESS_WHOLE) {
            self->has_news = true;
            return failure_only(MIN(earlier, later));
        }
    }
    return 1;
}

/* Whether it is still of use. */
static bool age(struct tracker *self, struct followed_file *file)
{
    if (file->is_broken || file->heir || file->state == FILE_AWAITS_COPY || file->is_named)
        return true;
    int64_t left = file->since + (file->is_removed ? REMOVED_NANOS : MOVED_NANOS) -
                   clock_nanos(CLOCK_MONOTONIC);
    if (file->stream && ((file->is_removed && file->state == FILE_FOLLOWED) || left <= 0)) {
        watcher_remove(&self->watcher, file->watch);
        stream_close(&file->stream);
    }
    return left > 0;
}

int tracker_take(struct tracker *self, struct error *err)
{
    struct followed_file *file;
    struct followed_file **files = BUFFER_ITEMS(&self->files, struct followed_file *);
    FOR_FOLLOWED_FILES (file, self) {
        if (!file->heir || file->is_broken || self->has_news)
            continue;
        if (followed_file_pass_on(file, file->heir, err) < 0)
            return error_status(err);
        file->heir->state = FILE_FOLLOWED;
        file->heir = NULL;
        tracker_look_within(self, 0);
    }
    size_t kept = 0;
    FOR_FOLLOWED_FILES (file, self) {
        if (file->stream && !err->code)
            followed_file_take(file, err);
        if (self->has_news || self->awaits_packing || age(self, file))
            files[kept++] = file;
        else
            followed_file_free(file);
    }
    self->files.size = kept * sizeof(struct followed_file *);
    return err->code ? error_status(err) : 0;
}

void tracker_wait(struct tracker *self)
{
    watcher_wait(&self->watcher, self->has_news ? 0 : self->wait_nanos);
}
