/* Reads the head of each file for its dialect and columns. */
#include "engine/exec/core/locate.h"
#include "engine/exec/core/pipeline.h"
#include "engine/exec/scan/table.h"

enum { FILES_PER_TASK = 64, MOST_DECODED_MAPS = 128 };

struct prober {
    struct row_source base;
    struct table *table;
    const struct read_options *options;
    bool thorough;
    uint32_t next_file;
};

static bool is_wanted(const struct prober *prober, const struct table_file *file)
{
    return table_needs_head(file, prober->thorough);
}

static int probe_file(const struct read_options *options, struct table_file *file,
                      struct task *task)
{
    SCOPED_INPUT *input = NULL;
    struct error failure = {0};
    if (input_open(file->input, false, &input, &task->error) < 0 ||
        input_fingerprint(input, &file->input->fingerprint, &task->error) < 0)
        return error_status(&task->error);
    struct file_schema file_schema = {0};
    SCOPED_BUFFER encoded = {0};
    file->data_offset = OFFSET_UNKNOWN;
    if (file->input->format->probe(input, options, &file_schema, &file->data_offset, &failure) == 0)
        column_map_encode(file->input, &file_schema, &encoded, &failure);
    buffer_append_sized(&task->bytes, buffer_text(&encoded));
    buffer_append_sized(&task->bytes, buffer_text(&file_schema.dialects));
    file_schema_free(&file_schema);
    if (input_verify(input, &task->error) < 0)
        return error_status(&task->error);
    if (failure.code == EINVAL && file->data_offset != OFFSET_UNKNOWN && !input_has_failed(input))
        return locate_fault(task_context(task), (struct origin){file->number, file->data_offset},
                            &failure, &task->error);
    return failure.code ? error_copy(&task->error, &failure) : 0;
}

static int next(struct row_source *source, struct task *task, struct error *err)
{
    struct prober *prober = (struct prober *)source;
    task->first_part = prober->next_file;
    uint64_t bytes = 0;
    uint32_t wanted = 0;
    while (prober->next_file < prober->table->count && wanted < FILES_PER_TASK && bytes < MIB) {
        const struct table_file *file = &prober->table->files[prober->next_file++];
        wanted += is_wanted(prober, file);
        bytes += is_wanted(prober, file) ? MIN(file->input->identity.size, HEAD_BYTES) : 0;
    }
    task->part_count = prober->next_file - task->first_part;
    return wanted ? 0 : STOP;
}

static int run(struct row_source *source, struct task *task)
{
    const struct prober *prober = (struct prober *)source;
    struct table_file *file = prober->table->files + task->first_part;
    for (uint32_t i = 0; i < task->part_count && task_check(task) == 0; i++, file++)
        if (is_wanted(prober, file))
            probe_file(prober->options, file, task);
    return task_check(task);
}

/* Workers read these bytes while the key table grows, and a short key moves with it. */
static const char *lasting_key(struct table *table, const struct key_table *keys, uint32_t id)
{
    struct text key = key_table_key(keys, id);
    return key.size > KEY_INLINE_BYTES ? key.data : arena_copy(&table->arena, key);
}

static int add_column_map(struct table *table, uint32_t id, struct error *err)
{
    struct column_map *column_map = ARENA_NEW(&table->arena, struct column_map, 1);
    struct text encoded = {lasting_key(table, &table->encoded_maps, id),
                           key_table_key(&table->encoded_maps, id).size};
    if (table->arena.failed || !buffer_reserve(&table->column_maps, sizeof(void *)))
        return error_no_memory(err);
    buffer_append(&table->column_maps, &column_map, sizeof(void *));
    *column_map = column_map_of(encoded, id);
    if (id >= MOST_DECODED_MAPS)
        return 0;
    column_map->decoded = ARENA_NEW(&table->arena, struct decoded_columns, 1);
    return column_map->decoded ? column_map_decode(column_map, column_map->decoded, err)
                               : error_no_memory(err);
}

int table_set_encoded_file_schema(struct table *table, struct table_file *file,
                                  struct text encoded_map, struct text dialects, struct error *err)
{
    /* A key table reads past its keys, and an empty buffer has no memory. */
    dialects.data = dialects.size ? dialects.data : (char[SLACK_BYTES]){0};
    size_t known = BUFFER_COUNT(&table->column_maps, struct column_map *);
    uint32_t id = key_table_add(&table->encoded_maps, encoded_map);
    uint32_t dialects_id = key_table_add(&table->dialects, dialects);
    if (id > known || dialects_id == KEY_ABSENT ||
        !(file->dialects = lasting_key(table, &table->dialects, dialects_id)))
        return error_no_memory(err);
    if (id == known && add_column_map(table, id, err) < 0)
        return error_status(err);
    file->column_map = BUFFER_ITEMS(&table->column_maps, struct column_map *)[id];
    return 0;
}

int table_set_file_schema(struct table *table, struct table_file *file,
                          const struct file_schema *file_schema, struct error *err)
{
    SCOPED_BUFFER encoded = {0};
    if (column_map_encode(file->input, file_schema, &encoded, err) < 0)
        return error_status(err);
    return table_set_encoded_file_schema(table, file, buffer_text(&encoded),
                                         buffer_text(&file_schema->dialects), err);
}

static int commit(struct row_source *source, struct task *task, struct error *err)
{
    const struct prober *prober = (struct prober *)source;
    struct table_file *file = prober->table->files + task->first_part;
    const char *from = task->bytes.data;
    for (uint32_t i = 0; i < task->part_count; i++, file++) {
        if (!is_wanted(prober, file))
            continue;
        struct text encoded_map = text_take_sized(&from), dialects = text_take_sized(&from);
        if (table_set_encoded_file_schema(prober->table, file, encoded_map, dialects, err) < 0)
            return error_status(err);
    }
    return 0;
}

static int probe_with(struct context *context, struct table *table,
                      const struct read_options *options, bool thorough, struct error *err)
{
    struct prober prober = {
        {.next = next, .run = run, .commit = commit}, table, options, thorough, 0};
    return pipeline_run(&(struct pipeline){.context = context, .source = &prober.base}, err);
}

int table_probe(struct context *context, struct table *table, bool thorough, struct error *err)
{
    return probe_with(context, table, &table->query->read, thorough, err);
}

static int find_agreement(struct table *table, const struct format *format, struct buffer *agreed,
                          struct error *err)
{
    const struct column_map *last = NULL;
    for (struct table_file *file = table->files; file < table->files + table->count; file++) {
        if (file->input->format != format || !file->column_map || file->column_map == last)
            continue;
        SCOPED_SCHEMA_VIEW view = {0};
        if (table_file_view(file, &view, err) < 0)
            return error_status(err);
        format->agree(&view.file_schema, agreed);
        last = file->column_map;
    }
    return buffer_check(agreed, err);
}

/* Returns how many files have other heads. They lose those, unless nothing is agreed. */
static int drop_other_heads(struct table *table, const struct format *format, struct text agreed,
                            struct error *err)
{
    const struct column_map *last_alike = NULL;
    int count = 0;
    for (struct table_file *file = table->files; file < table->files + table->count; file++) {
        if (file->input->format != format || !file->column_map || file->column_map == last_alike)
            continue;
        SCOPED_SCHEMA_VIEW view = {0};
        if (table_file_view(file, &view, err) < 0)
            return error_status(err);
        if (format->is_as_agreed(&view.file_schema, agreed)) {
            last_alike = file->column_map;
        } else {
            file->column_map = agreed.size ? NULL : file->column_map;
            count++;
        }
    }
    return count;
}

int table_agree(struct context *context, struct table *table, bool has_all_heads, struct error *err)
{
    for (const struct format *const *format = context->engine->catalog->formats; *format;
         format++) {
        if (!(*format)->agree || table->count == 1 || context->has_final_schemas)
            continue;
        SCOPED_BUFFER agreed = {0};
        int others = find_agreement(table, *format, &agreed, err) < 0
                         ? error_status(err)
                         : drop_other_heads(table, *format, buffer_text(&agreed), err);
        if (others < 0 || (others && !agreed.size && !has_all_heads))
            return MIN(others, 1);
        struct read_options options = table->query->read;
        options.agreed = buffer_text(&agreed);
        if (others && agreed.size && probe_with(context, table, &options, has_all_heads, err) < 0)
            return error_status(err);
    }
    return 0;
}
