#include "engine/query/listing.h"

#include "engine/query/committed.h"

#include <fnmatch.h>
#include <stdlib.h>

#define HIDDEN "its name starts with . or _"

struct walk {
    const struct catalog *catalog;
    const struct query *query;
    struct listing *listing;
    struct buffer folders;               /* const char *: those still to list */
    struct buffer workbooks;             /* const char * */
    const struct format *unnamed_format; /* for files whose names show none; or NULL */
    const char *folder;
    struct cancel_token *cancel_token;
    struct error *err;
    const char *top;      /* while it is not known to hold partitioned writes; else NULL */
    bool has_met_journal; /* there, which ends the walk */
};

/* A pattern with a slash is for the path below the source; any other is for the name. */
static bool matches_patterns(const struct query *query, const char *path, bool hidden)
{
    size_t source_size = strlen(query->source);
    const char *below =
        path[source_size] ? path + source_size + (source_size > 0) : path_base(path);
    bool matched = false, named = false;
    for (const struct file_pattern *pattern = query->patterns; pattern; pattern = pattern->next) {
        const char *subject = strchr(pattern->glob, '/') ? below : path_base(path);
        if (!fnmatch(pattern->glob, subject, FNM_CASEFOLD)) {
            matched = true;
            named |= name_is_hidden(path_base(pattern->glob));
        }
        if (pattern->ends_step && !matched)
            return false;
        matched &= !pattern->ends_step;
    }
    return named || !hidden;
}

static const struct format *format_of(const struct walk *walk, const char *name,
                                      const struct store_entry *entry)
{
    if (entry->format)
        return entry->format;
    const struct format *format =
        walk->query->read.format ?: catalog_format_of_path(walk->catalog, name);
    return format ? format : walk->unnamed_format;
}

static int add_file(struct walk *walk, const char *path, const struct store_entry *entry,
                    const struct format *format)
{
    if (entry->kind != ENTRY_FILE && walk->listing->awaits_files)
        return 0;
    if (entry->kind != ENTRY_FILE)
        return error_set(walk->err, EINVAL, "%s is %s", path,
                         entry->is_link ? "a link that leads to no file" : "not a regular file");
    struct text name = text_of(path);
    const char *encoding = entry->format ? NULL : walk->query->read.encoding;
    struct input_file file = {
        .path = path,
        .store = walk->catalog->store,
        .identity = entry->identity,
        .access = entry->access,
        .format = format,
        .compression = entry->format ? NULL : catalog_strip_compression(walk->catalog, &name),
        .transcoder = encoding ? walk->catalog->transcoder : NULL,
        .encoding = encoding};
    buffer_append(&walk->listing->files, &file, sizeof file);
    return buffer_check(&walk->listing->files, walk->err);
}

/* Why an entry is not read, as far as its name and its kind tell; or NULL. */
static const char *reason_to_pass(const char *name, const struct store_entry *entry,
                                  const struct format *format)
{
    if (entry->kind == ENTRY_FOLDER)
        return name_is_hidden(name) ? HIDDEN : entry->is_link ? "it is a link to a folder" : NULL;
    if (entry->kind == ENTRY_CONTAINER)
        return entry->format && strncmp(name, "~$", 2) != 0 ? NULL
                                                            : "it is read only when it is named";
    if (name_is_saved_query(name))
        return "it is a saved query, which is read only when it is named";
    if (!format)
        return "its name shows no format";
    /* A socket or a pipe is no data, but a data file that a link has lost must not go unsaid. */
    return entry->kind != ENTRY_FILE && !entry->is_link ? "it is not a regular file" : NULL;
}

int listing_pass_over(struct listing *listing, const char *path, const char *reason,
                      struct error *err)
{
    if (listing->notes_passed)
        buffer_append(&listing->passed, &(struct passed_file){path, reason},
                      sizeof(struct passed_file));
    return buffer_check(&listing->passed, err);
}

static int pass_over(struct walk *walk, const char *path, const char *reason)
{
    return listing_pass_over(walk->listing, path, reason, walk->err);
}

static const char *path_of_entry(struct walk *walk, const char *name)
{
    return arena_printf(&walk->listing->arena, "%s%s%s", walk->folder, *walk->folder ? "/" : "",
                        name);
}

static int visit(void *context, const char *name, const struct store_entry *entry)
{
    struct walk *walk = context;
    if (walk->cancel_token && walk->cancel_token->is_cancelled(walk->cancel_token))
        return error_cancelled(walk->err);
    bool is_folder = entry->kind == ENTRY_FOLDER;
    if (is_folder && walk->folder == walk->top && !strcmp(name, JOURNAL_FOLDER))
        return walk->has_met_journal = true;
    const struct format *format = is_folder ? NULL : format_of(walk, name, entry);
    const char *reason = reason_to_pass(name, entry, format);
    if (reason && !walk->listing->notes_passed)
        return 0;
    const char *path = path_of_entry(walk, name);
    if (!path)
        return error_no_memory(walk->err);
    if (!reason && !is_folder && !matches_patterns(walk->query, path, name_is_hidden(name)))
        reason = name_is_hidden(name) ? HIDDEN : "files: does not match it";
    if (reason)
        return pass_over(walk, path, reason);
    if (!is_folder && entry->kind != ENTRY_CONTAINER)
        return add_file(walk, path, entry, format);
    struct buffer *later = is_folder ? &walk->folders : &walk->workbooks;
    buffer_append(later, &path, sizeof path);
    return buffer_check(later, walk->err);
}

static int walk_folders(struct walk *walk)
{
    struct store *store = walk->catalog->store;
    struct folder_cursor cursor = {0};
    folder_cursor_adopt(&cursor);
    int status = store->list(store, walk->folder, visit, walk, walk->err);
    while (status == 0 && walk->folders.size) {
        walk->folders.size -= sizeof walk->folder;
        memcpy(&walk->folder, walk->folders.data + walk->folders.size, sizeof walk->folder);
        status = store->list(store, walk->folder, visit, walk, walk->err);
        if (status == -ENOENT) {
            /* Removed since its parent was listed. */
            *walk->err = (struct error){0};
            status = 0;
        }
    }
    folder_cursor_adopt(NULL);
    folder_cursor_free(&cursor);
    buffer_free(&walk->folders);
    return status;
}

static int visit_sheet(void *context, const char *name, const struct store_entry *entry)
{
    struct walk *walk = context;
    const char *path = path_of_entry(walk, name);
    return !path              ? error_no_memory(walk->err)
           : !entry->is_empty ? add_file(walk, path, entry, entry->format)
                              : pass_over(walk, path, "it is empty");
}

/* A workbook's sheets are seldom parts of one table, so it stands for its only one. */
static int add_workbook(struct walk *walk, const char *path)
{
    struct store *store = walk->catalog->store;
    struct listing *listing = walk->listing;
    uint32_t first = listing_count(listing);
    walk->folder = path;
    int status = store->list(store, path, visit_sheet, walk, walk->err);
    if (status < 0 || listing_count(listing) <= first + 1)
        return status;
    SCOPED_BUFFER names = {0};
    for (uint32_t place = first; place < listing_count(listing) && names.size < 500; place++)
        buffer_printf(&names, "%s\"%s\"", names.size ? ", " : "",
                      excerpt_of(text_of(path_base(listing_file(listing, place)->path))).text);
    return names.failed ? error_no_memory(walk->err)
                        : error_set(walk->err, EINVAL,
                                    "%s has %u sheets: %s; put one's name after it in the path, "
                                    "or files:* for them all",
                                    path, listing_count(listing) - first, names.data);
}

/* One that lies beside other data files is often their source, and must not count twice. */
static int add_workbooks(struct walk *walk)
{
    const char **paths = BUFFER_ITEMS(&walk->workbooks, const char *);
    bool has_others = listing_count(walk->listing);
    int status = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&walk->workbooks, const char *) && status == 0; i++)
        status = has_others ? pass_over(walk, paths[i],
                                        "it is a workbook among other data files; files: picks it")
                            : add_workbook(walk, paths[i]);
    walk->listing->spans_containers = !has_others && walk->workbooks.size;
    return status;
}

static int add_folder(struct walk *walk, const char *top)
{
    walk->folder = top;
    walk->listing->passed.size = 0;
    int status = walk_folders(walk) < 0 ? error_status(walk->err) : add_workbooks(walk);
    buffer_free(&walk->workbooks);
    return status;
}

static unsigned settings_unheeded(const struct read_options *options, unsigned heeded)
{
    return options->given & ~(heeded | SETTINGS_OF_ALL);
}

static int add_source(struct walk *walk, const char *top, const struct store_entry *entry)
{
    const struct format *text = catalog_format(walk->catalog, text_of("text"));
    const struct format *csv = catalog_format(walk->catalog, text_of("csv"));
    bool implies_csv = settings_unheeded(&walk->query->read, text->settings) & csv->settings;
    if (entry->kind == ENTRY_CONTAINER && entry->format && !walk->query->patterns)
        return add_workbook(walk, top);
    if (entry->kind != ENTRY_FOLDER && entry->kind != ENTRY_CONTAINER) {
        walk->unnamed_format = implies_csv ? csv : text;
        return matches_patterns(walk->query, top, false)
                   ? add_file(walk, top, entry, format_of(walk, path_base(top), entry))
                   : 0;
    }
    int status = add_folder(walk, top);
    if (status < 0 || listing_count(walk->listing) || !implies_csv)
        return status;
    walk->unnamed_format = csv;
    return add_folder(walk, top);
}

static int add_committed(struct walk *walk, const char *top, const struct store_entry *entry)
{
    enum { MOST_WALKS = 50 };
    SCOPED_COMMIT_VIEW view = {.store = walk->catalog->store};
    for (int walks = 0; walks < MOST_WALKS; walks++) {
        walk->listing->files.size = 0;
        walk->unnamed_format = NULL;
        walk->top = walks ? NULL : top;
        walk->has_met_journal = false;
        if (commit_view_begin(&view, walk->err) < 0 || add_source(walk, top, entry) < 0)
            return error_status(walk->err);
        int is_stale = walk->has_met_journal ? commit_view_add_home(&view, top, walk->err)
                                             : commit_view_apply(&view, walk->listing, walk->err);
        if (is_stale <= 0)
            return is_stale;
    }
    return error_set(walk->err, EIO,
                     "the partitions of %s keep being replaced; read the result again", top);
}

/* A setting that no file heeds would be ignored. */
static int check_settings(const struct listing *listing, const struct read_options *options,
                          struct error *err)
{
    unsigned unheeded = settings_unheeded(options, 0);
    const struct input_file *file = NULL;
    for (uint32_t place = 0; options->zone && place < listing_count(listing); place++)
        if (listing_file(listing, place)->format->typed_times == TIMES_ARE_EITHER)
            return error_set(err, EINVAL,
                             "read:zone= does not apply to %s, whose times have a type and are "
                             "all taken as instants",
                             listing_file(listing, place)->path);
    for (uint32_t place = 0; unheeded && place < listing_count(listing); place++) {
        file = listing_file(listing, place);
        const char *equals = strchr(file->path, '=');
        unheeded &= ~(file->format->settings | (equals && strchr(equals, '/') ? SETTING(NULL) : 0));
    }
    if (!unheeded || !file)
        return 0;
    int setting = __builtin_ctz(unheeded);
    bool is_step = setting >= SETTING_FIXED;
    return error_set(err, EINVAL, "%s%s%s does not apply to %s, which is read as %s",
                     is_step ? "" : "read:", SETTING_NAMES[setting], is_step ? ":" : "=",
                     file->path, file->format->name);
}

/* The path with no extension of its format or compression. */
static struct text stem_of(const struct catalog *catalog, const char *path)
{
    struct text stem = text_of(path);
    catalog_strip_compression(catalog, &stem);
    const char *dot = memrchr(path_base(path), '.', stem.size - (size_t)(path_base(path) - path));
    return dot ? text_between(path, dot) : stem;
}

/* A columnar file is often made from another and left beside it, and must not count twice. */
static int check_copies(const struct catalog *catalog, const struct listing *listing,
                        struct error *err)
{
    uint32_t count = listing_count(listing), columnar = 0;
    for (uint32_t place = 0; place < count; place++)
        columnar += listing_file(listing, place)->format->is_columnar;
    SCOPED_KEY_TABLE stems = {0};
    SCOPED_BUFFER firsts = {0};
    for (uint32_t place = 0; columnar && columnar < count && place < count; place++) {
        const struct input_file *file = listing_file(listing, place);
        uint32_t id = key_table_add(&stems, stem_of(catalog, file->path));
        if (id == BUFFER_COUNT(&firsts, uint32_t))
            buffer_append(&firsts, &place, sizeof place);
        if (id == KEY_ABSENT || firsts.failed)
            return error_no_memory(err);
        const struct input_file *first = listing_file(listing, BUFFER_ITEMS(&firsts, uint32_t)[id]);
        if (first->format->is_columnar != file->format->is_columnar)
            return error_set(err, EINVAL,
                             "%s and %s may hold the same rows; files: picks those to read, as "
                             "files:*.parquet does, "
                             "and files:* takes both",
                             first->path, file->path);
    }
    return 0;
}

/* Takes structs that start with a path. */
static int compare_paths(const void *a, const void *b)
{
    return path_compare(*(const char *const *)a, *(const char *const *)b);
}

/* A name that is replaced while its folder is being listed may come twice. */
static void drop_repeats(struct listing *listing)
{
    uint32_t kept = 1;
    for (uint32_t place = 1; place < listing_count(listing); place++)
        if (strcmp(listing_file(listing, place)->path, listing_file(listing, kept - 1)->path) != 0)
            *listing_file(listing, kept++) = *listing_file(listing, place);
    listing->files.size = kept * sizeof(struct input_file);
}

int listing_make(const struct catalog *catalog, const struct query *query,
                 struct cancel_token *cancel_token, struct listing *listing, struct error *err)
{
    const char *top = query->only_file ? query->only_file : query->source;
    struct walk walk = {catalog, query, listing, .cancel_token = cancel_token, .err = err};
    struct store_entry entry;
    struct error failure = {0};
    if (catalog->store->stat(catalog->store, top, &entry, &failure) < 0) {
        failure.code = failure.code == STAGE_HAS_NO_OUTPUT ? EINVAL : failure.code;
        listing->lacks_source = failure.code == ENOENT;
        return listing->lacks_source && listing->awaits_files ? 0 : error_copy(err, &failure);
    }
    if (add_committed(&walk, top, &entry) < 0)
        return error_status(err);
    if (!listing_count(listing) && listing->awaits_files)
        return 0;
    if (!listing_count(listing))
        return error_set(err, EINVAL, "no data file in q/%s%s", query->source,
                         query->patterns ? " matches files:"
                                         : "; read:format= reads files of any name");
    qsort(listing->files.data, listing_count(listing), sizeof(struct input_file), compare_paths);
    drop_repeats(listing);
    if (listing->passed.size)
        qsort(listing->passed.data, BUFFER_COUNT(&listing->passed, struct passed_file),
              sizeof(struct passed_file), compare_paths);
    if (!query->patterns && check_copies(catalog, listing, err) < 0)
        return error_status(err);
    /* Another of the source's files may be the one that a setting is for. */
    return query->only_file ? 0 : check_settings(listing, &query->read, err);
}

void listing_free(struct listing *listing)
{
    buffer_free(&listing->files);
    buffer_free(&listing->passed);
    arena_free(&listing->arena);
}
