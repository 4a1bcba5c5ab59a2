/* Reads the head of each file for its dialect and columns. */
#include "engine/exec/core/pipeline.h"
#include "engine/exec/scan/locate.h"
#include "engine/exec/scan/table.h"

enum { FILES_PER_TASK = 64 };

struct prober {
    struct feed base;
    struct table *table;
    bool thorough;
    uint32_t next_file;
};

static bool is_wanted(const struct prober *prober, const struct table_file *file)
{
    return table_needs_head(file, prober->thorough);
}

static void append_sized(struct buffer *out, struct text text)
{
    buffer_append_varint(out, text.size);
    buffer_append_text(out, text);
}

static struct text take_sized(const char **from)
{
    size_t size = varint_take(from);
    *from += size;
    return (struct text){*from - size, size};
}

static int encode_shape(const struct input_file *file, const struct shape *shape,
                        struct buffer *out, struct error *err)
{
    buffer_append(out, (bool[]){shape->splittable, shape->open_ended}, 2);
    append_sized(out, text_of(file->format->name));
    append_sized(out, buffer_text(&shape->dialect));
    append_sized(out, buffer_text(&shape->styles));
    for (uint32_t column = 0; column < names_count(&shape->columns); column++) {
        const char *name = names_at(&shape->columns, column);
        buffer_append(out, name, strlen(name) + 1);
    }
    /* Only files under the same key=value folders' keys share a layout. */
    SCOPED_ARENA arena = {0};
    const char *path = file->path;
    for (struct partition partition; partition_take(&path, &arena, &partition);)
        append_sized(out, partition.key);
    out->failed |= arena.failed || shape->dialect.failed || shape->styles.failed;
    return buffer_check(out, err);
}

static int decode_shape(const char *from, struct shape *shape, struct error *err)
{
    shape->splittable = *from++;
    shape->open_ended = *from++;
    take_sized(&from);
    buffer_append_text(&shape->dialect, take_sized(&from));
    buffer_append_text(&shape->styles, take_sized(&from));
    if (shape->dialect.failed || shape->styles.failed)
        return error_no_memory(err);
    for (size_t column = 0; column < shape->styles.size; column++, from += strlen(from) + 1)
        if (names_add(&shape->columns, text_of(from), err) < 0)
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
    struct shape shape = {0};
    SCOPED_BUFFER encoded = {0};
    file->data_offset = OFFSET_UNKNOWN;
    if (file->input->format->probe(input, &query->read, &shape, &file->data_offset, &failure) == 0)
        encode_shape(file->input, &shape, &encoded, &failure);
    shape_free(&shape);
    if (input_verify(input, &task->error) < 0)
        return error_status(&task->error);
    if (failure.code == EINVAL && file->data_offset != OFFSET_UNKNOWN && !input_has_failed(input))
        return locate_fault(task_context(task), (struct origin){file->number, file->data_offset},
                            &failure, &task->error);
    if (failure.code)
        return error_copy(&task->error, &failure);
    append_sized(&task->bytes, buffer_text(&encoded));
    return 0;
}

static int next(struct feed *feed, struct task *task, struct error *err)
{
    struct prober *prober = (struct prober *)feed;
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

static int run(struct feed *feed, struct task *task)
{
    const struct prober *prober = (struct prober *)feed;
    struct table_file *file = prober->table->files + task->first_part;
    for (uint32_t i = 0; i < task->part_count && task_check(task) == 0; i++, file++)
        if (is_wanted(prober, file))
            probe_file(prober->table->query, file, task);
    return task_check(task);
}

int table_set_encoded_shape(struct table *table, struct table_file *file, struct text encoded,
                            struct error *err)
{
    uint32_t id = key_table_add(&table->shapes, encoded);
    if (id < BUFFER_COUNT(&table->layouts, struct layout *)) {
        file->layout = BUFFER_ITEMS(&table->layouts, struct layout *)[id];
        return 0;
    }
    file->layout = ARENA_NEW(&table->arena, struct layout, 1);
    if (id == KEY_ABSENT || !file->layout || !buffer_reserve(&table->layouts, sizeof(void *)))
        return error_no_memory(err);
    buffer_append(&table->layouts, &file->layout, sizeof(void *));
    file->layout->id = id;
    if (decode_shape(encoded.data, &file->layout->shape, err) < 0)
        return error_status(err);
    return layout_name_columns(file, err);
}

int table_set_shape(struct table *table, struct table_file *file, const struct shape *shape,
                    struct error *err)
{
    SCOPED_BUFFER encoded = {0};
    if (encode_shape(file->input, shape, &encoded, err) < 0)
        return error_status(err);
    return table_set_encoded_shape(table, file, buffer_text(&encoded), err);
}

static int commit(struct feed *feed, struct task *task, struct error *err)
{
    const struct prober *prober = (struct prober *)feed;
    struct table_file *file = prober->table->files + task->first_part;
    const char *from = task->bytes.data;
    for (uint32_t i = 0; i < task->part_count; i++, file++)
        if (is_wanted(prober, file) &&
            table_set_encoded_shape(prober->table, file, take_sized(&from), err) < 0)
            return error_status(err);
    return 0;
}

int table_probe(struct context *context, struct table *table, bool thorough, struct error *err)
{
    struct prober prober = {{.next = next, .run = run, .commit = commit}, table, thorough, 0};
    return phase_run(&(struct phase){.context = context, .feed = &prober.base}, err);
}
