#include "engine/exec/sort/exchange.h"

#include "engine/vectors/rows.h"

#include <stdlib.h>

enum { MOST_BATCH_BYTES = 256 << 10 };

static record_reader read_rows;

void exchange_add_inputs(struct exchange *exchange, struct expr_list *list,
                         const struct expr_list *more)
{
    for (uint32_t i = 0; i < more->count; i++)
        expr_list_add(list, more->items[i], &exchange->arena);
}

struct exchange *exchange_new(struct context *context, const struct plan_node *node,
                              const struct oper_ops *ops, size_t size)
{
    struct exchange *self = calloc(1, size);
    if (!self)
        return NULL;
    *self = (struct exchange){.base.ops = ops,
                              .node = node,
                              .sorter = {.context = context, .owner = self},
                              .source = {.base.columns = node->columns, .owner = self},
                              .make_rows = read_rows,
                              .width = node->carried.count,
                              .has_origins = true};
    exchange_add_inputs(self, &self->inputs, &node->keys);
    exchange_add_inputs(self, &self->inputs, &node->carried);
    return self;
}

struct oper *exchange_ready(struct exchange *exchange)
{
    if (!exchange || !exchange->arena.failed)
        return (struct oper *)exchange;
    exchange->base.ops->release(&exchange->base);
    return NULL;
}

int exchange_commit(struct oper *self, struct task *task, struct error *err)
{
    return sorter_add(&((struct exchange *)self)->sorter, &task->blocks, err);
}

void exchange_release(struct oper *self)
{
    struct exchange *exchange = (struct exchange *)self;
    sorted_source_free(&exchange->source);
    sorter_free(&exchange->sorter);
    arena_free(&exchange->arena);
    free(exchange);
}

/* For records whose payload is an origin and a packed row. */
static int read_rows(struct sorted_source *source, struct merge *merge)
{
    const struct exchange *self = source->owner;
    struct frame frame = frame_of(merge->task, NULL, source->base.columns);
    const char *cursors[BATCH_ROWS];
    struct origin origins[BATCH_ROWS];
    uint32_t most = batch_rows_for(self->width);
    int status = 0;
    while (status == 0 && merge->record) {
        uint32_t count = 0;
        for (size_t bytes = 0; merge->record && count < most && bytes < MOST_BATCH_BYTES; count++) {
            struct text payload = record_payload(merge->record);
            cursors[count] =
                merge_is_in_memory(merge) ? payload.data : arena_copy(&frame.arena, payload);
            if (!cursors[count])
                break;
            origins[count] =
                self->has_origins ? origin_decode(&cursors[count]) : (struct origin){0};
            bytes += payload.size;
            merge_next(merge);
        }
        struct columns columns = rows_unpack_columns(cursors, count, self->width, &frame.arena);
        status = frame_push_columns(&frame, &columns, origins);
    }
    arena_free(&frame.arena);
    return status;
}

int exchange_open(struct exchange *exchange, bool whole, struct error *err)
{
    exchange->source.read = exchange->make_rows;
    exchange->source.base.commit = sorted_source_free_read;
    return sorter_drain(&exchange->sorter, whole, &exchange->source, err);
}

struct round {
    struct sorted_source source;
    struct sorter sorter;
};

static int collect(struct row_source *source, struct task *task, struct error *err)
{
    sorted_source_free_read(source, task, err);
    return sorter_add(&((struct round *)source)->sorter, &task->blocks, err);
}

int exchange_run_round(struct exchange *exchange, const struct plan *plan, struct error *err)
{
    struct context *context = exchange->sorter.context;
    struct round round = {
        .source = {.base.commit = collect, .read = exchange->make_records, .owner = exchange},
        .sorter.context = context};
    int status = sorter_drain(&exchange->sorter, false, &round.source, err);
    if (status == 0)
        status = pipeline_run(&(struct pipeline){.context = context,
                                                 .source = &round.source.base,
                                                 .plan = plan,
                                                 .skips_bad = exchange->node->skips_bad},
                              err);
    sorted_source_free(&round.source);
    sorter_free(&exchange->sorter);
    exchange->sorter = round.sorter;
    return status;
}

int task_add_by_position(struct task *task, struct text first, struct text second)
{
    char *to = buffer_reserve(&task->bytes, RECORD_HEADER_BYTES + first.size + second.size);
    if (!to)
        return error_no_memory(&task->error);
    to = store_u32(store_u32(to, POSITION_BYTES),
                   (uint32_t)(first.size + second.size) - POSITION_BYTES);
    to = copy_in_lines(to, first.data, first.size);
    buffer_commit(&task->bytes, copy_in_lines(to, second.data, second.size));
    if (LIKELY(task->bytes.size < 2 * task_block_bytes(task)))
        return 0;
    return task_check(task) < 0 ? error_status(&task->error) : task_seal_sorted(task, 0);
}
