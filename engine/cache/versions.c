#include "engine/cache/versions.h"

#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/cache/file_capture.h"
#include "engine/cache/key.h"

#include <sys/resource.h>

enum {
    MOST_KEPT_OPEN = 64,
    RECENT_SECONDS = 60,
    BUSY_SECONDS = 10,
    SMALL_FILE_BYTES = 1 << 20,
    HEAD_HASHED_BYTES = 16 << 20,
    /* Recent files within this share of a large input are hashed at once, to spare it a restart. */
    CHEAP_SHARE = 32,
    LARGE_INPUT_BYTES = 64 << 20,
};

struct versioned_file {
    struct input_file *input;
    const struct query *query;
};

struct repeat {
    struct input_file *input;
    const struct input_file *first;
};

static atomic_uint all_descriptors;

static struct versioned_file *files_begin(const struct versions *versions)
{
    return BUFFER_ITEMS(&versions->files, struct versioned_file);
}

static size_t file_count(const struct versions *versions)
{
    return BUFFER_COUNT(&versions->files, struct versioned_file);
}

static bool changed_within(const struct input_file *file, int64_t seconds)
{
    return file->identity.changed_nanos > clock_nanos(CLOCK_REALTIME) - seconds * NANOS_PER_SECOND;
}

/* Unless its path rules it out. */
static bool may_be_read(const struct versioned_file *file)
{
    return table_may_match(file->query, &(struct table_file){.input = file->input},
                           &(struct error){0}) != 0;
}

static int add_version(struct versions *versions, struct input_file *file, struct error *err)
{
    if (!file->version && !(file->version = ARENA_NEW(&versions->arena, struct file_version, 1)))
        return error_no_memory(err);
    return 0;
}

/* Where its store has a use for that. */
static int keep_open(struct versions *versions, struct input_file *file, bool takes_replacements,
                     struct error *err)
{
    struct error failure = {0};
    struct identity now;
    SCOPED_STREAM *stream = NULL;
    /* Any other failure is for the scan to report, if it comes to this file. */
    if (input_file_open(file, &stream, &failure) < 0)
        return failure.code == INPUT_CHANGED ? error_copy(err, &failure) : 0;
    if (!stream->reopen)
        return 0;
    if (stream->identify(stream, &now, err) < 0 || add_version(versions, file, err) < 0)
        return error_status(err);
    if (!identity_equal(&now, &file->identity)) {
        /* An archive's members are listed from one version of it. */
        if (file->access == ACCESS_ONWARDS ||
            (!takes_replacements && !identity_is_same_file(&now, &file->identity)))
            return input_file_changed(file, err);
        file->identity = now;
        versions->has_moved = true;
    }
    *file->version = (struct file_version){.kept = stream, .path = file->path};
    stream = NULL;
    versions->descriptors++;
    all_descriptors++;
    return 0;
}

/* `paths` is NULL where no path can come twice. */
static int add_file(struct versions *versions, struct versioned_file file, struct key_table *paths,
                    struct error *err)
{
    uint32_t place = (uint32_t)file_count(versions);
    if (paths && (place = key_table_add(paths, text_of(file.input->path))) == KEY_ABSENT)
        return error_no_memory(err);
    if (place == file_count(versions)) {
        buffer_append(&versions->files, &file, sizeof file);
        return buffer_check(&versions->files, err);
    }
    struct versioned_file *first = &files_begin(versions)[place];
    first->query = may_be_read(first) ? first->query : file.query;
    buffer_append(&versions->repeats, &(struct repeat){file.input, first->input},
                  sizeof(struct repeat));
    return buffer_check(&versions->repeats, err);
}

static int add_relation(struct versions *versions, struct relation *relation,
                        struct key_table *paths, struct error *err)
{
    for (uint32_t i = 0; i < relation->side_count; i++)
        if (add_relation(versions, &relation->sides[i], paths, err) < 0)
            return error_status(err);
    /* Whoever has made views of the files checks them. */
    if (relation->precedent)
        return 0;
    struct input_file *first = listing_file(&relation->listing, 0);
    if (first->access == ACCESS_ONWARDS && !relation->listing.spans_containers &&
        keep_open(versions, first, false, err) < 0)
        return error_status(err);
    for (uint32_t place = 0; place < listing_count(&relation->listing); place++) {
        struct input_file *file = listing_file(&relation->listing, place);
        file->version = first->version;
        file->run_files = &versions->run_files;
        file->is_append_only = versions->engine->append_only;
        if (file->access == ACCESS_ANYWHERE &&
            add_file(versions, (struct versioned_file){file, relation->query}, paths, err) < 0)
            return error_status(err);
    }
    return 0;
}

static void update_repeats(const struct versions *versions)
{
    const struct repeat *repeats = BUFFER_ITEMS(&versions->repeats, struct repeat);
    for (size_t i = 0; i < BUFFER_COUNT(&versions->repeats, struct repeat); i++) {
        repeats[i].input->identity = repeats[i].first->identity;
        repeats[i].input->version = repeats[i].first->version;
    }
}

/* Every run may have one. Together they leave three quarters of the limit for other uses. */
static unsigned spare_descriptors(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t used = all_descriptors, most = MAX(limit.rlim_cur / 4, used + 1);
    return (unsigned)MIN(most - used, MOST_KEPT_OPEN);
}

static bool is_newer(const struct versioned_file *a, const struct versioned_file *b)
{
    return a->input->identity.changed_nanos > b->input->identity.changed_nanos;
}

/* Gives up to `most` of the files that may be read, newest first. Returns how many. */
static size_t find_newest(const struct versions *versions, struct versioned_file *out, size_t most)
{
    size_t count = 0;
    /* Later names tend to be newer, so in this order few get far. */
    for (size_t left = file_count(versions); left; left--) {
        const struct versioned_file *file = &files_begin(versions)[left - 1];
        if ((count == most && !is_newer(file, &out[most - 1])) || !may_be_read(file))
            continue;
        count += count < most;
        size_t place = count - 1;
        for (; place && is_newer(file, &out[place - 1]); place--)
            out[place] = out[place - 1];
        out[place] = *file;
    }
    return count;
}

static int keep_newest(struct versions *versions, bool takes_replacements, struct error *err)
{
    struct versioned_file newest[MOST_KEPT_OPEN + 1];
    size_t spare = spare_descriptors(), count = find_newest(versions, newest, spare + 1);
    for (size_t place = 0; place < MIN(count, spare); place++)
        if (keep_open(versions, newest[place].input, takes_replacements, err) < 0)
            return error_status(err);
    /* One file that changes is among those kept. Two suggest that any may. */
    versions->may_lose_many = count > MAX(spare, 1) && versions->descriptors &&
                              changed_within(newest[1].input, BUSY_SECONDS);
    return 0;
}

int versions_open(struct versions *versions, struct relation *relation, bool takes_replacements,
                  struct error *err)
{
    SCOPED_KEY_TABLE paths = {0};
    versions->relation = relation;
    if (add_relation(versions, relation, relation->side_count ? &paths : NULL, err) < 0 ||
        keep_newest(versions, takes_replacements, err) < 0)
        return error_status(err);
    update_repeats(versions);
    return 0;
}

/* Whether a file that is kept open has already changed in a way that would end the attempt. */
static bool has_changed_since_opened(const struct input_file *file)
{
    struct identity now;
    struct stream *kept = file->version->kept;
    return kept->identify(kept, &now, &(struct error){0}) == 0 &&
           !identity_equal(&now, &file->identity) &&
           !(file->is_append_only && now.size > file->identity.size);
}

static bool needs_hashes(const struct versions *versions, const struct input_file *file,
                         uint64_t *cheap_bytes)
{
    if (input_file_is_hashed(file))
        return file->version->has_changed;
    if (input_file_is_kept(file) && file->version->is_copy)
        return false;
    bool is_recent = changed_within(file, RECENT_SECONDS);
    if (versions->changes > !is_recent || identity_settling_nanos(&file->identity) < 0)
        return true;
    if (!input_file_is_kept(file))
        return false;
    if (!is_recent || file->is_append_only || file->identity.size >= *cheap_bytes)
        return (is_recent || versions->changes) && has_changed_since_opened(file);
    *cheap_bytes -= file->identity.size;
    return true;
}

static bool needs_copy(const struct versions *versions, const struct input_file *file)
{
    return versions->wants_copies && !input_file_is_kept(file) &&
           (file->identity.size <= SMALL_FILE_BYTES || versions->changes > 1);
}

static int copy(struct versions *versions, struct input_file *file, struct error *err)
{
    if (!versions->copies) {
        if (!(versions->copies = ARENA_NEW(&versions->arena, struct scratch_copies, 1)))
            return error_no_memory(err);
        versions->copies->fd = scratch_open(versions->engine->cache_folder, &(struct error){0});
    }
    return versions->copies->fd < 0
               ? 0
               : file_capture_copy(file, versions->copies, &versions->arena, err);
}

static int capture(struct versions *versions, struct input_file *file, struct context *context,
                   struct error *err)
{
    bool is_copied = needs_copy(versions, file);
    uint64_t most_bytes = versions->reads_heads && !is_copied ? HEAD_HASHED_BYTES : UINT64_MAX;
    int has_moved = add_version(versions, file, err) < 0
                        ? error_status(err)
                        : file_capture_hashes(file, context, most_bytes, err);
    if (has_moved < 0)
        return has_moved;
    versions->has_hashed_heads |= file->version->block_hashes.size < file->identity.size;
    versions->has_moved |= has_moved;
    versions->is_unvouched |= has_moved;
    return is_copied ? copy(versions, file, err) : 0;
}

int versions_secure(struct versions *versions, struct context *context, struct error *err)
{
    const struct versioned_file *files = files_begin(versions);
    uint64_t bytes = 0;
    for (size_t i = 0; i < file_count(versions); i++)
        bytes += files[i].input->identity.size;
    uint64_t cheap_bytes = bytes < LARGE_INPUT_BYTES ? 0 : bytes / CHEAP_SHARE;
    for (size_t i = 0; i < file_count(versions); i++) {
        struct input_file *file = files[i].input;
        struct error failure = {0};
        if (!(needs_copy(versions, file) || needs_hashes(versions, file, &cheap_bytes)) ||
            !(versions->changes > 1 || input_file_is_kept(file) || may_be_read(&files[i])))
            continue;
        /* A file that may not be opened fails only a query that reads it. */
        if (capture(versions, file, context, &failure) < 0 && failure.code != EACCES)
            return error_copy(err, &failure);
    }
    update_repeats(versions);
    return 0;
}

bool versions_note_change(struct versions *versions)
{
    /* What failed may be only the guess that the heads would do. */
    versions->changes += !(versions->reads_heads && versions->has_hashed_heads);
    versions->reads_heads &= !versions->has_hashed_heads;
    versions->wants_copies |= versions->run_files.has_lost_file;
    return !versions->run_files.has_lost_file;
}

static void close_files(struct relation *relation)
{
    for (uint32_t i = 0; i < relation->side_count; i++)
        close_files(&relation->sides[i]);
    for (uint32_t place = 0; place < listing_count(&relation->listing); place++) {
        struct input_file *file = listing_file(&relation->listing, place);
        if (file->version) {
            stream_close(&file->version->kept);
            block_hashes_free(&file->version->block_hashes);
        }
        file->version = NULL;
        file->run_files = NULL;
    }
}

void versions_close(struct versions *versions)
{
    if (versions->relation)
        close_files(versions->relation);
    if (versions->copies)
        fd_drop(&versions->copies->fd);
    all_descriptors -= versions->descriptors;
    folder_cursors_free(&versions->run_files.cursors);
    buffer_free(&versions->files);
    buffer_free(&versions->repeats);
    arena_free(&versions->arena);
    *versions = (struct versions){.engine = versions->engine,
                                  .reads_heads = versions->reads_heads,
                                  .changes = versions->changes,
                                  .wants_copies = versions->wants_copies};
}
