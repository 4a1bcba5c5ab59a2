#include "engine/jobs/output/partition_folders.h"

#include "engine/base/clock.h"
#include "engine/base/waiting.h"
#include "engine/query/listing.h"

/* For another write to end. */
static const int64_t MOST_WAIT_NANOS = 30 * NANOS_PER_SECOND;

struct destination destination_of(struct source *source, const char *path)
{
    return (struct destination){source, path, journal_home(path)};
}

struct lister {
    const char *folder;
    struct arena *arena;
    struct buffer *entries;
};

static int add_entry(void *context, const char *name, const struct store_entry *entry)
{
    const struct lister *lister = context;
    struct folder_entry own = {
        arena_copy(lister->arena, text_of(path_join(lister->folder, name).text)), *entry};
    if (own.path)
        buffer_append(lister->entries, &own, sizeof own);
    return 0;
}

int destination_list(const struct destination *self, const char *folder, struct arena *arena,
                     struct buffer *entries, struct error *err)
{
    struct store *store = self->source->store;
    struct error failure = {0};
    if (store->list(store, folder, add_entry, &(struct lister){folder, arena, entries}, &failure) <
            0 &&
        failure.code != ENOENT)
        return error_copy(err, &failure);
    return arena->failed ? error_no_memory(err) : buffer_check(entries, err);
}

int destination_record(const struct destination *self, struct text token, enum journal_entry entry,
                       struct error *err)
{
    struct path path = journal_entry_path(self->home.text, token, entry);
    struct new_file *file;
    if (self->source->create_file(self->source, path.text, &file, err) < 0)
        return error_status(err);
    int status = file->finish(file, err);
    file->close(file);
    return status;
}

int destination_entries_of(const struct destination *self, struct text token, struct error *err)
{
    SCOPED_JOURNAL journal = {0};
    return journal_read(self->source->store, self->home.text, &journal, err)
               ?: (int)journal_entries_of(&journal, token);
}

/* Gathers the files to remove. */
struct sweep {
    const struct destination *destination;
    struct text token;
    bool takes_own; /* the write's files, also unfinished; or else the others beside those */
    struct buffer paths;
    struct arena arena;
};

static bool is_own(const struct sweep *sweep, const char *path)
{
    const char *name = path_base(path);
    return text_equal(part_file_token(name + (*name == '.')), sweep->token);
}

static int sweep_folder(struct sweep *sweep, const char *folder, bool descends, struct error *err)
{
    SCOPED_BUFFER listed = {0};
    if (destination_list(sweep->destination, folder, &sweep->arena, &listed, err) < 0)
        return error_status(err);
    const struct folder_entry *begin = BUFFER_ITEMS(&listed, struct folder_entry),
                              *end = begin + BUFFER_COUNT(&listed, struct folder_entry);
    bool has_own = false;
    for (const struct folder_entry *each = begin; each < end; each++)
        has_own |= is_own(sweep, each->path);
    for (const struct folder_entry *each = begin; each < end; each++) {
        const char *name = path_base(each->path);
        if (each->entry.kind == ENTRY_FOLDER) {
            if (descends && strchr(name, '=') && sweep_folder(sweep, each->path, true, err) < 0)
                return error_status(err);
        } else if (sweep->takes_own ? is_own(sweep, name)
                                    : has_own && !is_own(sweep, name) && !name_is_hidden(name)) {
            buffer_append(&sweep->paths, &each->path, sizeof each->path);
        }
    }
    return buffer_check(&sweep->paths, err);
}

static int gather(struct sweep *sweep, const struct buffer *folders, struct error *err)
{
    if (!folders)
        return sweep_folder(sweep, sweep->destination->home.text, true, err);
    for (size_t i = 0; i < BUFFER_COUNT(folders, char *); i++)
        if (sweep_folder(sweep, BUFFER_ITEMS(folders, char *)[i], false, err) < 0)
            return error_status(err);
    return 0;
}

/* Does nothing but free them once `err` is set. */
static int remove_gathered(struct sweep *sweep, struct error *err)
{
    struct source *source = sweep->destination->source;
    for (size_t i = 0; i < BUFFER_COUNT(&sweep->paths, char *) && !err->code; i++)
        source->remove_file(source, BUFFER_ITEMS(&sweep->paths, char *)[i], err);
    buffer_free(&sweep->paths);
    arena_free(&sweep->arena);
    return err->code ? error_status(err) : 0;
}

int destination_clean(const struct destination *self, struct text token,
                      const struct buffer *folders, struct error *err)
{
    struct sweep sweep = {self, token, .takes_own = false};
    /* If another writer has cleaned meanwhile, what was listed may include that one's files. */
    int entries = gather(&sweep, folders, err) ?: destination_entries_of(self, token, err);
    if (entries > 0 && entries & JOURNAL_CLEANED)
        sweep.paths.size = 0;
    return remove_gathered(&sweep, err) ?: destination_record(self, token, JOURNAL_CLEANED, err);
}

int destination_undo(const struct destination *self, struct text token,
                     const struct buffer *folders, struct error *err)
{
    struct sweep sweep = {self, token, .takes_own = true};
    if (destination_record(self, token, JOURNAL_UNDONE, err) == 0)
        gather(&sweep, folders, err);
    return remove_gathered(&sweep, err);
}

/*
 * Returns 1, and its token, if another write is in the way. What a replacement has left to clean
 * is done for it.
 */
static int find_rival(const struct destination *self, struct text token, bool replaces,
                      struct excerpt *rival, struct error *err)
{
    SCOPED_JOURNAL journal = {0};
    if (journal_read(self->source->store, self->home.text, &journal, err) < 0)
        return error_status(err);
    for (uint32_t id = 0; id < journal.tokens.count; id++) {
        struct text other = key_table_key(&journal.tokens, id);
        unsigned bits = journal_entries_of(&journal, other);
        if (entries_show_replacement(bits) && !(bits & JOURNAL_CLEANED) &&
            destination_clean(self, other, NULL, err) < 0)
            return error_status(err);
        if (!text_equal(other, token) && !(bits & (JOURNAL_COMMITTED | JOURNAL_UNDONE)) &&
            bits & (replaces ? JOURNAL_APPEND | JOURNAL_REPLACE : JOURNAL_REPLACE)) {
            *rival = excerpt_of(other);
            return 1;
        }
    }
    return 0;
}

/* A writer shows itself before it looks, so of two at least one sees the other, and steps back. */
static int try_to_begin(const struct destination *self, struct text token, bool replaces,
                        struct excerpt *rival, struct error *err)
{
    enum journal_entry entry = replaces ? JOURNAL_REPLACE : JOURNAL_APPEND;
    int has_rival = destination_record(self, token, entry, err)
                        ?: find_rival(self, token, replaces, rival, err);
    if (has_rival <= 0)
        return has_rival;
    return self->source->remove_file(self->source,
                                     journal_entry_path(self->home.text, token, entry).text, err)
               ?: 1;
}

int destination_begin(const struct destination *self, struct text token, bool replaces,
                      struct error *err)
{
    struct excerpt rival;
    int64_t end = clock_nanos(CLOCK_MONOTONIC) + MOST_WAIT_NANOS;
    for (int status; (status = try_to_begin(self, token, replaces, &rival, err));) {
        int64_t now = clock_nanos(CLOCK_MONOTONIC);
        if (status < 0 || cancel_is_requested())
            return error_cancelled(err);
        if (now > end)
            return error_set(
                err, EBUSY,
                "another write is under way there, or was cut short; `start` its job. "
                "If that job is gone, make the empty file %s",
                journal_entry_path(self->home.text, text_of(rival.text), JOURNAL_UNDONE).text);
        /* Of uneven length, so that two do not keep meeting. */
        nanosleep(&(struct timespec){.tv_nsec = (20 + now / 1000 % 200) * NANOS_PER_MILLI}, NULL);
    }
    return 0;
}
