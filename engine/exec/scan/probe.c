/* Reads the head of each file for its dialect and columns. */
#include "engine/exec/core/locate.h"
#include "engine/exec/core/pipeline.h"
#include "engine/exec/scan/table.h"

enum { FILES_PER_TASK = 64 };

struct prober {
    struct row_source base;
    struct table *table;
    bool thorough;
    uint32_t next_file;
};

static bool is_wanted(const struct prober *prober, const struct table_file *file)
{
    return table_needs_head(file, prober->thorough);
}

static int encode_file_schema(const struct input_file *file, const struct file_schema *file_schema,
                              struct buffer *out, struct error *err)
{
    buffer_append(out, (bool[]){file_schema->splittable, file_schema->open_ended}, 2);
    buffer_append_sized(out, text_of(file->format->name));
    buffer_append_sized(out, buffer_text(&file_schema->syntax));
    buffer_append_sized(out, buffer_text(&file_schema->dialects));
    for (uint32_t column = 0; column < names_count(&file_schema->columns); column++) {
        const char *name = names_at(&file_schema->columns, column);
        buffer_append(out, name, strlen(name) + 1);
    }
    /* Only files under the same key=value folders' keys share a column map. */
    SCOPED_ARENA arena = {0};
    const char *path = file->path;
    for (struct partition partition; partition_take(&path, &arena, &partition);)
        buffer_append_sized(out, partition.key);
    out->failed |= arena.failed || file_schema->syntax.failed || file_schema->dialects.failed;
    return buffer_check(out, err);
}

static int decode_file_schema(const char *from, struct file_schema *file_schema, struct error *err)
{
    file_schema->splittable = *from++;
    file_schema->open_ended = *from++;
    text_take_sized(&from);
    buffer_append_text(&file_schema->syntax, text_take_sized(&from));
    buffer_append_text(&file_schema->dialects, text_take_sized(&from));
    if (file_schema->syntax.failed || file_schema->dialects.failed)
        return error_no_memory(err);
    for (size_t column = 0; column < file_schema->dialects.size; column++, from += strlen(from) + 1)
        if (names_add(&file_schema->columns, text_of(from), err) < 0)
            return error_status(err);
    return 0;
}

static int probe_file(const struct query *query, struct table_file *file, struct task *task)
{
    SCOPED_INPUT *input = NULL;
    struct error failure = {0};
    if (input_open(file->input, false, &input, &task->error) < 0 ||
        input_fingerprint(input, &file->input->fingerprint, &task->error) < 0)
        return error_status(&task->error);
    struct file_schema file_schema = {0};
    SCOPED_BUFFER encoded = {0};
    file->data_offset = OFFSET_UNKNOWN;
    if (file->input->format->probe(input, &query->read, &file_schema, &file->data_offset,
                                   &failure) == 0)
        encode_file_schema(file->input, &file_schema, &encoded, &failure);
    file_schema_free(&file_schema);
    if (input_verify(input, &task->error) < 0)
        return error_status(&task->error);
    if (failure.code == EINVAL && file->data_offset != OFFSET_UNKNOWN && !input_has_failed(input))
        return locate_fault(task_context(task), (struct origin){file->number, file->data_offset},
                            &failure, &task->error);
    if (failure.code)
        return error_copy(&task->error, &failure);
    buffer_append_sized(&task->bytes, buffer_text(&encoded));
    return 0;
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
            probe_file(prober->table->query, file, task);
    return task_check(task);
}

int table_set_encoded_file_schema(struct table *table, struct table_file *file, struct text encoded,
                                  struct error *err)
{
    uint32_t id = key_table_add(&table->file_schemas, encoded);
    if (id < BUFFER_COUNT(&table->column_maps, struct column_map *)) {
        file->column_map = BUFFER_ITEMS(&table->column_maps, struct column_map *)[id];
        return 0;
    }
    file->column_map = ARENA_NEW(&table->arena, struct column_map, 1);
    if (id == KEY_ABSENT || !file->column_map ||
        !buffer_reserve(&table->column_maps, sizeof(void *)))
        return error_no_memory(err);
    buffer_append(&table->column_maps, &file->column_map, sizeof(void *));
    file->column_map->id = id;
    if (decode_file_schema(encoded.data, &file->column_map->file_schema, err) < 0)
        return error_status(err);
    return column_map_name_columns(file, err);
}

int table_set_file_schema(struct table *table, struct table_file *file,
                          const struct file_schema *file_schema, struct error *err)
{
    SCOPED_BUFFER encoded = {0};
    if (encode_file_schema(file->input, file_schema, &encoded, err) < 0)
        return error_status(err);
    return table_set_encoded_file_schema(table, file, buffer_text(&encoded), err);
}

static int commit(struct row_source *source, struct task *task, struct error *err)
{
    const struct prober *prober = (struct prober *)source;
    struct table_file *file = prober->table->files + task->first_part;
    const char *from = task->bytes.data;
    for (uint32_t i = 0; i < task->part_count; i++, file++)
        if (is_wanted(prober, file) &&
            table_set_encoded_file_schema(prober->table, file, text_take_sized(&from), err) < 0)
            return error_status(err);
    return 0;
}

int table_probe(struct context *context, struct table *table, bool thorough, struct error *err)
{
    struct prober prober = {{.next = next, .run = run, .commit = commit}, table, thorough, 0};
    return pipeline_run(&(struct pipeline){.context = context, .source = &prober.base}, err);
}
