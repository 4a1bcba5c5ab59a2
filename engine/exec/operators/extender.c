#include "engine/exec/operators/extender.h"

#include "engine/exec/operators/operators.h"
#include "engine/values/order.h"
#include "engine/vectors/rows.h"

static uint32_t find_or_add(struct expr_list *list, uint32_t among, struct expr *expr,
                            struct arena *arena)
{
    for (uint32_t place = 0; place < among; place++)
        if (list->items[place] == expr)
            return place;
    expr_list_add(list, expr, arena);
    return list->count - 1;
}

uint32_t stored_need(struct stored_values *self, struct expr *expr, struct arena *arena)
{
    uint32_t place = find_or_add(&self->exprs, self->needed, expr, arena);
    self->needed = self->exprs.count;
    return place;
}

void stored_carry(struct stored_values *self, const struct expr_list *carried, struct arena *arena)
{
    for (uint32_t i = 0; i < carried->count; i++)
        find_or_add(&self->exprs, self->needed, carried->items[i], arena);
}

void extender_map_columns(struct exchange *self, const struct plan *plan,
                          const struct stored_values *stored, const struct expr_list *added)
{
    size_t size = plan_slot_count(plan) * sizeof(uint32_t);
    uint32_t *columns = arena_alloc(&self->arena, size);
    if (!columns)
        return;
    self->source.base.columns = memset(columns, 0xff, size);
    self->width = stored->exprs.count + added->count;
    for (uint32_t place = 0; place < self->width; place++) {
        const struct expr *expr = place < stored->exprs.count
                                      ? stored->exprs.items[place]
                                      : added->items[place - stored->exprs.count];
        if (expr->op == OP_SLOT)
            columns[expr->slot] = place;
    }
}

static size_t collected_bound(const struct collected_rows *collected)
{
    size_t rows = collected->values.rows;
    size_t bound = rows * (POSITION_BYTES + ORIGIN_BYTES) + rows_total_bound(&collected->values);
    return !collected->order
               ? bound
               : bound + rows * (RECORD_HEADER_BYTES + VALUE_FORMAT_BYTES) +
                     2 * rows_total_bound(&(struct columns){&collected->order, 1, (uint32_t)rows});
}

int extender_collect(const struct exchange *self, struct frame *frame, const uint16_t *rows,
                     const struct collected_rows *collected)
{
    struct task *task = frame->task;
    struct partitioner *out = task_state(task, sizeof *out);
    struct hash_keys hashed;
    if (!out || !collected->keys.items ||
        !hash_keys_make(&hashed, &(struct eval){frame, &task->scratch}, collected->key_exprs->items,
                        &collected->keys, collected->are_join_keys))
        return error_no_memory(&task->error);
    char *to = partitioner_reserve(out, task, collected->values.rows, collected_bound(collected));
    if (!to)
        return error_status(&task->error);
    for (uint32_t i = 0; i < collected->values.rows; i++) {
        char *header = to, *row = header + ROW_HEADER_BYTES, *payload = row;
        if (collected->order) {
            payload = order_key_put(row + RECORD_HEADER_BYTES, vector_cell(collected->order, i),
                                    collected->descending);
            *payload = collected->tie;
            payload += collected->tie != 0;
        }
        to = self->node->loses_order ? payload : position_put(payload, task);
        to = row_pack(origin_put(to, frame_origin(frame, rows[i])), &collected->values, i);
        if (collected->order)
            store_u32(store_u32(row, (uint32_t)(payload - row) - RECORD_HEADER_BYTES),
                      (uint32_t)(to - payload));
        partitioned_end(header, to, 0, hashed.hashes[i]);
    }
    buffer_commit(&out->rows, to);
    return partitioner_seal(out, task, false);
}

int extender_finish(struct oper *self, struct task *task)
{
    return task->state ? partitioner_seal(task->state, task, true) : 0;
}

void extender_discard(struct task *task)
{
    buffer_free(&((struct partitioner *)task->state)->rows);
}

int extender_read(const struct exchange *self, struct merge *merge, partition_taker *take,
                  void *owner)
{
    const struct engine *engine = task_context(merge->task)->engine;
    /* Cutting a partition up is of no use where one key has made it large. */
    size_t most_bytes = MAX(2 * engine->task_bytes, engine->held_limit / engine->threads / 16);
    int status = partitions_read(merge, most_bytes, take, owner);
    return status || self->node->loses_order ? status : task_seal_sorted(merge->task, 0);
}

struct reordering {
    struct oper base;
    const struct plan_node *node;
    const struct extended_rows *rows;
};

static int add_by_position(struct task *task, const struct extended_rows *rows,
                           struct selection kept)
{
    char *room = arena_alloc(&task->scratch, rows_total_bound(&rows->added));
    int status = room ? 0 : error_no_memory(&task->error);
    for (uint32_t i = 0; i < kept.count && status == 0; i++) {
        const char *row = rows->rows[kept.rows[i]];
        status = task_add_by_position(
            task,
            rows->are_records ? record_payload(row) : (struct text){row, partitioned_size(row)},
            text_between(room, row_pack(room, &rows->added, kept.rows[i])));
    }
    return status;
}

static void apply_filters(const struct plan_node *filter, struct frame *frame)
{
    if (filter->input->kind == PLAN_FILTER)
        apply_filters(filter->input, frame);
    filter_narrow(filter, frame);
}

static int add_filtered(struct oper *oper, struct frame *frame)
{
    const struct reordering *self = (struct reordering *)oper;
    apply_filters(self->node->filter, frame);
    return add_by_position(frame->task, self->rows, frame_selection(frame));
}

int extender_emit(const struct exchange *self, struct frame *frame,
                  const struct extended_rows *rows)
{
    static const struct oper_ops ops = {.push = add_filtered};
    struct task *task = frame->task;
    uint32_t count = rows->added.rows, stored = self->width - rows->added.count;
    if (!rows->added.items || !rows->known.items || task->scratch.failed || frame->arena.failed)
        return error_no_memory(&task->error);
    if (!self->node->loses_order && !self->node->filter) {
        int status = add_by_position(task, rows, selection_of_all(count));
        arena_reset(&frame->arena);
        return status;
    }
    const struct vector **items = arena_alloc(&task->scratch, (self->width + 1) * sizeof *items);
    for (uint32_t column = 0; items && column < self->width; column++)
        items[column] = column < rows->known.count ? rows->known.items[column]
                        : column < stored ? rows_unpack(rows->cursors, count, &frame->arena)
                                          : rows->added.items[column - stored];
    struct columns columns = {items, self->width, count};
    if (self->node->filter)
        return frame_push_columns_to(frame, &columns, NULL,
                                     &(struct reordering){{.ops = &ops}, self->node, rows}.base);
    struct origin origins[BATCH_ROWS];
    for (uint32_t i = 0; i < count; i++)
        origins[i] = origin_decode(&(const char *){
            extender_values(self, rows->rows[i], rows->are_records) - ORIGIN_BYTES});
    return frame_push_columns(frame, &columns, origins);
}
