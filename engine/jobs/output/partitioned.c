#include "engine/jobs/output/partitioned.h"

#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/jobs/output/partition_folders.h"

struct partitioned {
    struct stage_output *stage_output;
    struct work *work;
    struct destination destination;
    const char *token;
    struct path extension;
    struct buffer folders; /* const char *: of each part, below the source once they are placed */
    /* The key=value folders that are there: what each means, and how it is spelled. */
    struct key_table listed, meanings;
    struct buffer spellings;
    struct buffer schema; /* the sink's settings, which all the files share; or empty */
    struct arena arena;
};

static struct destination destination_of_work(const struct work *work)
{
    return destination_of(work->stage->source, work->stage->order.path);
}

/* Other writers escape other characters, as in city=New%20York. NULL if memory runs out. */
static const char *meaning_of(struct partitioned *self, const char *parent, const char *name)
{
    const char *path = arena_printf(&self->arena, "%s/", name);
    struct path_column partition;
    struct value_room room;
    if (!path || !partition_take(&path, &self->arena, &partition))
        return arena_printf(&self->arena, "%s/%s", parent, name);
    struct text value = value_text(partition.value, &room);
    return arena_printf(&self->arena, "%s/=%.*s", parent, (int)value.size, value.data);
}

static int refuse_entry(const struct partitioned *self, const char *path, struct error *err)
{
    return error_set(
        err, EINVAL, "%s/%s does not fit partition = %s; write to a folder that has nothing else",
        self->destination.source->name, path, self->work->stage->values[KEY_PARTITION]);
}

/* At the last level, which has no key, there are only files. */
static int learn_folder(struct partitioned *self, const char *folder, const char *key,
                        struct error *err)
{
    SCOPED_BUFFER entries = {0};
    uint32_t known = self->listed.count;
    if (key_table_add(&self->listed, text_of(folder)) == KEY_ABSENT)
        return error_no_memory(err);
    if (self->listed.count == known)
        return 0;
    if (destination_list(&self->destination, folder, &self->arena, &entries, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < BUFFER_COUNT(&entries, struct folder_entry); i++) {
        const struct folder_entry *each = BUFFER_ITEMS(&entries, struct folder_entry) + i;
        const char *name = path_base(each->path);
        if (name_is_hidden(name) || (!key && each->entry.kind != ENTRY_FOLDER))
            continue;
        if (!key || each->entry.kind != ENTRY_FOLDER || strncasecmp(name, key, strlen(key)) != 0 ||
            name[strlen(key)] != '=')
            return refuse_entry(self, each->path, err);
        const char *meaning = meaning_of(self, folder, name);
        uint32_t id = meaning ? key_table_add(&self->meanings, text_of(meaning)) : KEY_ABSENT;
        if (id == BUFFER_COUNT(&self->spellings, char *))
            buffer_append(&self->spellings, &each->path, sizeof each->path);
        if (id == KEY_ABSENT || self->spellings.failed)
            return error_no_memory(err);
    }
    return 0;
}

/* Turns a part's key=value names into the path of its folder. */
static int place_part(struct partitioned *self, const char **folder, struct error *err)
{
    const struct write_order *order = &self->work->stage->order;
    char *names = arena_copy(&self->arena, text_of(*folder));
    const char *path = arena_copy(&self->arena, text_of(self->destination.path));
    for (uint32_t level = 0; names && path; level++) {
        const char *name = strsep(&names, "/"), *meaning = meaning_of(self, path, name);
        if (learn_folder(self, path, order->partitions[level], err) < 0)
            return error_status(err);
        uint32_t id = meaning ? key_table_find(&self->meanings, text_of(meaning)) : KEY_ABSENT;
        path = id == KEY_ABSENT ? arena_printf(&self->arena, "%s/%s", path, name)
                                : BUFFER_ITEMS(&self->spellings, char *)[id];
    }
    if (self->arena.failed)
        return error_no_memory(err);
    *folder = path;
    return order->mode == WRITE_REPLACE ? learn_folder(self, path, NULL, err) : 0;
}

/* Sets `out` to a committed file of the destination, if it has one. */
static int find_file(struct partitioned *self, const struct journal *journal, const char *folder,
                     struct folder_entry *out, struct error *err)
{
    SCOPED_BUFFER entries = {0};
    int status = destination_list(&self->destination, folder, &self->arena, &entries, err);
    for (size_t left = BUFFER_COUNT(&entries, struct folder_entry);
         left && !status && !out->path;) {
        const struct folder_entry *each = BUFFER_ITEMS(&entries, struct folder_entry) + --left;
        struct text token = part_file_token(path_base(each->path));
        unsigned bits = token.size ? journal_entries_of(journal, token) : 0;
        if (name_is_hidden(path_base(each->path)))
            continue;
        if (each->entry.kind == ENTRY_FOLDER)
            status = find_file(self, journal, each->path, out, err);
        else if (each->entry.identity.size && (!bits || entries_show_commit(bits)))
            *out = *each;
    }
    return status;
}

static int read_schema(struct partitioned *self, const struct input_file *file, struct error *err)
{
    SCOPED_INPUT *input = NULL;
    if (input_open(file, false, &input, err) < 0 ||
        file->format->sink_settings(input, &self->schema, err) < 0)
        return error_status(err);
    return buffer_check(&self->schema, err);
}

/* The rows of a source as a file has them, without the columns that its folders give. */
static const char *query_for_file(struct partitioned *self, const char *source)
{
    const struct write_order *order = &self->work->stage->order;
    SCOPED_BUFFER query = {0};
    buffer_printf(&query, "%s%s", source, stage_output_zone_step(self->stage_output));
    for (uint32_t i = 0; i < order->partition_count; i++) {
        buffer_printf(&query, i ? "," : "/drop:");
        step_append_column(&query, order->partitions[i]);
    }
    return query.failed ? NULL : arena_copy(&self->arena, buffer_text(&query));
}

static int encode_nothing(const struct sink *sink, const struct columns *columns,
                          struct buffer *part, struct error *err)
{
    return 0;
}

/* One partition's rows may all be whole numbers, or all missing, where another's are not. */
static int infer_schema(struct partitioned *self, const struct format *format, struct error *err)
{
    struct store *store = self->work->engine->catalog->store;
    struct scratch_place all = stage_output_scratch(self->stage_output, SCRATCH_BYTES);
    const char *query = query_for_file(self, stage_output_source(self->stage_output, NULL).text);
    struct store_entry entry;
    struct sink_type no_rows = *self->work->stage->leaf.sink;
    no_rows.encode = NULL;
    no_rows.encode_columns = encode_nothing;
    no_rows.extension = "schema";
    if (!query)
        return error_no_memory(err);
    if (work_query_to_file(self->work, query, (struct leaf){.sink = &no_rows}, all.file.text, err) <
            0 ||
        store->stat(store, all.source.text, &entry, err) < 0)
        return error_status(err);
    return read_schema(
        self, &(struct input_file){all.source.text, store, entry.identity, .format = format}, err);
}

/* Readers take the schema of one file for that of all, so new files get the one that is there. */
static int settle_schema(struct partitioned *self, struct error *err)
{
    const struct destination *destination = &self->destination;
    const struct stage_spec *stage = self->work->stage;
    const struct catalog *catalog = self->work->engine->catalog;
    const struct format *format = catalog_format_of_path(catalog, stage->values[KEY_OUT]);
    SCOPED_JOURNAL journal = {0};
    struct folder_entry old = {0};
    if (journal_read(destination->source->store, destination->home.text, &journal, err) < 0 ||
        find_file(self, &journal, destination->path, &old, err) < 0)
        return error_status(err);
    if (old.path && stage->order.mode == WRITE_CREATE)
        return error_set(err, EEXIST, "%s has files; say mode = append or replace",
                         destination->path);
    const struct format *old_format = old.path ? catalog_format_of_path(catalog, old.path) : NULL;
    if (old_format && old_format != format)
        return error_set(err, EINVAL,
                         "%s is not in the format of out = %s, which the new files get", old.path,
                         stage->values[KEY_OUT]);
    if (!format->sink_settings || !self->folders.size)
        return 0;
    if (old.path)
        return read_schema(self,
                           &(struct input_file){old.path, destination->source->store,
                                                old.entry.identity, .format = format},
                           err);
    return BUFFER_COUNT(&self->folders, char *) > 1 ? infer_schema(self, format, err) : 0;
}

static int write_file(struct partitioned *self, size_t number, int64_t millis, struct error *err)
{
    struct source *source = self->destination.source;
    struct path path =
        path_join(BUFFER_ITEMS(&self->folders, char *)[number],
                  part_file_name(millis, number, self->token, self->extension.text).text);
    struct scratch_place rows =
        stage_output_scratch(self->stage_output, path_of("parts/%zu", number).text);
    struct leaf leaf = self->work->stage->leaf;
    const char *query = query_for_file(self, rows.source.text);
    struct new_file *file;
    if (!query)
        return error_no_memory(err);
    if (source->create_file(source, path.text, &file, err) < 0)
        return error_status(err);
    struct forwarder output = forwarder_to(file->output);
    leaf.sink_settings = self->schema.data;
    int status = work_query(self->work, query, leaf, &output.base, err) ?: file->finish(file, err);
    file->close(file);
    if (status < 0)
        error_prefix(err, "%s: ", path_parent(path.text).text);
    return status;
}

static int write_files(struct partitioned *self, struct error *err)
{
    struct stage_run *stage = self->stage_output->stage;
    size_t count = BUFFER_COUNT(&self->folders, char *);
    int64_t millis = clock_nanos(CLOCK_REALTIME) / NANOS_PER_MILLI;
    for (size_t i = 0; i < count; i++)
        if (place_part(self, BUFFER_ITEMS(&self->folders, const char *) + i, err) < 0)
            return error_status(err);
    if (settle_schema(self, err) < 0)
        return error_status(err);
    stage_show_write(stage, stage->work.stage->values[KEY_INTO], self->stage_output->rows);
    for (size_t i = 0; i < count; i++)
        if (write_file(self, i, millis, err) < 0)
            return error_status(err);
    return 0;
}

static int write_and_commit(struct partitioned *self, struct error *err)
{
    const struct destination *destination = &self->destination;
    struct text token = text_of(self->token);
    bool replaces = self->work->stage->order.mode == WRITE_REPLACE;
    if (stage_output_partition(self->stage_output, &self->folders, err) < 0 ||
        destination_begin(destination, token, replaces, err) < 0)
        return error_status(err);
    if (write_files(self, err) < 0) {
        destination_undo(destination, token, NULL, &(struct error){0});
        return error_status(err);
    }
    if (destination_record(destination, token, JOURNAL_COMMITTED, err) < 0)
        return error_status(err);
    /* Someone may have taken the write for dead, and its files must then replace nothing. */
    int entries = destination_entries_of(destination, token, err);
    if (entries >= 0 && !entries_show_commit((unsigned)entries))
        return error_set(err, EIO, "the write was marked as undone meanwhile; start again");
    return entries < 0 ? entries
           : replaces  ? destination_clean(destination, token, &self->folders, err)
                       : 0;
}

int partitioned_write(struct stage_output *stage_output, const char *token, struct error *err)
{
    struct work *work = &stage_output->stage->work;
    const struct leaf *leaf = &work->stage->leaf;
    struct partitioned self = {
        stage_output, work, destination_of_work(work),
        .extension = path_of("%s%s%s", leaf->sink->extension, leaf->compression ? "." : "",
                             leaf->compression ? leaf->compression->extension : "")};
    self.token = arena_copy(&self.arena, text_of(token));
    int status = self.token ? write_and_commit(&self, err) : error_no_memory(err);
    folder_remove(stage_output_scratch(stage_output, "").file.text);
    buffer_free(&self.folders);
    key_table_free(&self.listed);
    key_table_free(&self.meanings);
    buffer_free(&self.spellings);
    buffer_free(&self.schema);
    arena_free(&self.arena);
    return status;
}

int partitioned_settle(struct work *work, const char *token, struct error *err)
{
    struct destination destination = destination_of_work(work);
    int entries = destination_entries_of(&destination, text_of(token), err);
    if (entries < 0)
        return entries;
    if (!entries_show_commit((unsigned)entries))
        return destination_undo(&destination, text_of(token), NULL, err);
    if (entries & JOURNAL_REPLACE && !(entries & JOURNAL_CLEANED) &&
        destination_clean(&destination, text_of(token), NULL, err) < 0)
        return error_status(err);
    return 1;
}
