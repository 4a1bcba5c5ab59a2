#include "engine/exec/sort/shuffle.h"

#include "engine/exec/hash/short_keys.h"

#include <stdlib.h>

struct shuffle *shuffle_new(struct context *context, const struct stage *stage,
                            const struct oper_ops *ops, size_t size)
{
    struct shuffle *shuffle = calloc(1, size);
    if (!shuffle)
        return NULL;
    *shuffle = (struct shuffle){.base.ops = ops,
                                .stage = stage,
                                .sorter = {.context = context, .owner = shuffle},
                                .source = {.base.first_slot = stage->end_slot, .owner = shuffle}};
    shuffle->source.base.columns = shuffle->columns =
        ARENA_NEW(&shuffle->arena, uint32_t, stage->end_slot);
    for (uint32_t i = 0; i < stage->keys.count; i++)
        expr_list_add(&shuffle->inputs, stage->keys.items[i], &shuffle->arena);
    for (uint32_t i = 0; i < stage->carried.count; i++) {
        expr_list_add(&shuffle->inputs, stage->carried.items[i], &shuffle->arena);
        shuffle_yield(shuffle, stage->carried.items[i]->slot);
    }
    return shuffle;
}

void shuffle_yield(struct shuffle *shuffle, uint32_t slot)
{
    if (shuffle->columns)
        shuffle->columns[slot] = shuffle->width++;
}

struct oper *shuffle_ready(struct shuffle *shuffle)
{
    if (!shuffle || !shuffle->arena.failed)
        return (struct oper *)shuffle;
    shuffle->base.ops->release(&shuffle->base);
    return NULL;
}

int shuffle_finish(struct oper *self, struct task *task)
{
    return task_seal_sorted(task, 0);
}

int shuffle_commit(struct oper *self, struct task *task, struct error *err)
{
    return sorter_add(&((struct shuffle *)self)->sorter, &task->blocks, err);
}

static int read_rows(struct sorted_source *source, struct merge *merge)
{
    SCOPED_ROW_STREAM stream;
    int status = row_stream_init(&stream, merge->task, ((struct shuffle *)source->owner)->width);
    for (; status == 0 && merge->record; merge_next(merge)) {
        struct text payload = record_payload(merge->record);
        char *copy = arena_alloc(&stream.rows.arena, payload.size);
        if (!copy)
            return error_no_memory(&merge->task->error);
        copy_with_slack(copy, payload.data, payload.size);
        status = row_stream_decode(&stream, &(const char *){copy});
    }
    return status ? status : row_stream_flush(&stream);
}

int shuffle_drain_rows(struct oper *self, struct row_source **out, struct error *err)
{
    struct shuffle *shuffle = (struct shuffle *)self;
    shuffle->source.read = read_rows;
    *out = &shuffle->source.base;
    return sorter_drain(&shuffle->sorter, false, &shuffle->source, err);
}

void shuffle_release(struct oper *self)
{
    struct shuffle *shuffle = (struct shuffle *)self;
    sorted_source_free(&shuffle->source);
    sorter_free(&shuffle->sorter);
    arena_free(&shuffle->arena);
    free(shuffle);
}

struct second_sort {
    struct sorted_source source;
    struct sorter sorter;
};

static int collect(struct row_source *source, struct task *task, struct error *err)
{
    return sorter_add(&((struct second_sort *)source)->sorter, &task->blocks, err);
}

int shuffle_again(struct shuffle *shuffle, int (*read)(struct sorted_source *, struct merge *),
                  struct error *err)
{
    struct context *context = shuffle->sorter.context;
    struct second_sort second = {.source = {.base.commit = collect, .read = read, .owner = shuffle},
                                 .sorter.context = context};
    int status = sorter_drain(&shuffle->sorter, false, &second.source, err);
    if (status == 0)
        status = pipeline_run(&(struct pipeline){.context = context, .source = &second.source.base},
                              err);
    sorted_source_free(&second.source);
    sorter_free(&shuffle->sorter);
    shuffle->sorter = second.sorter;
    return status;
}

void position_append(struct buffer *out, struct task *task)
{
    char *to = buffer_reserve(out, 16);
    if (!to)
        return;
    store_u64(to, __builtin_bswap64(task->index << 24));
    store_u64(to + 5, __builtin_bswap64(task->rows++ << 8));
    out->size += POSITION_BYTES;
}

struct text row_key_joined(const struct cells *cells, uint32_t row, uint32_t count,
                           struct buffer *room)
{
    static const char nothing[SLACK_BYTES];
    room->size = 0;
    for (uint32_t column = 0; column < count; column++) {
        struct value value = cells_column(cells, column)[row];
        struct value_room printed;
        struct text text = value_text(value, &printed);
        char *to = buffer_reserve(room, text.size + 2);
        if (!to)
            break;
        /* Neither marker is a byte of UTF-8. */
        if (column)
            *to++ = '\xfe';
        if (value.type == VALUE_MISSING)
            *to++ = '\xff';
        buffer_commit(room, copy_with_slack(to, text.data, text.size));
    }
    return room->data ? buffer_text(room) : (struct text){nothing, 0};
}

bool row_keys_find(const struct key_table *table, const struct cells *cells, uint32_t count,
                   struct buffer *room, uint32_t *ids)
{
    uint32_t bits = 0;
    size_t row = count == 1 && table->count
                     ? short_keys_find(table, cells->values, cells->rows, ids, &bits)
                     : 0;
    for (; row < cells->rows; row++)
        bits |= ids[row] = key_table_find(table, row_key(cells, (uint32_t)row, count, room));
    return bits != KEY_ABSENT;
}

void record_append_row_key(struct buffer *out, struct text key)
{
    char *to = buffer_reserve(out, 4 + key.size + 1);
    if (!to)
        return;
    to = copy_with_slack(store_u32(to, key_entry_of(key).hash), key.data, key.size);
    *to++ = '\xfd';
    buffer_commit(out, to);
}

struct text record_row_key(const char *record)
{
    struct text key = record_key(record);
    return (struct text){key.data + 4, key.size - 5};
}
