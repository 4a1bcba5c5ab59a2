/*
 * The calls in a set: that look at other rows. Each part has an entry with a state for each call.
 * Aggregates over whole parts take a pass of their own, before the one that gives the rows.
 */
#include "engine/exec/aggregate/combiner.h"
#include "engine/exec/aggregate/queue.h"
#include "engine/exec/aggregate/sliding.h"
#include "engine/exec/operators/extender.h"
#include "engine/exec/operators/operators.h"
#include "engine/values/order.h"
#include "engine/vectors/rows.h"

struct window_call {
    const struct expr *expr;
    struct sliding sliding;
    uint32_t offset;                                     /* of its state */
    uint32_t places[MOST_SLIDING_VALUES + 1], arg_count; /* among the stored values */
};

struct window {
    struct exchange exchange;
    struct stored_values stored;
    struct expr_list gathered; /* any order, and then those */
    uint32_t *key_places;
    struct window_call *calls;
    struct group_layout parts;
};

struct lag {
    uint64_t count;
    struct queue values;
};

/* Rows that tie have one number for it, in whatever part. */
struct ranking {
    uint64_t tie, rows, rank;
};

/* After an aggregate's state. */
struct whole_result {
    struct value value;
    uint64_t is_made;
};

/* One task's way through its partitions. */
struct sweep {
    const struct window *window;
    struct combiner parts;
    struct frame frame;
    struct buffer last_key;
    uint64_t tie;
    size_t held_bytes;
};

static int collect(struct oper *oper, struct frame *frame, const struct columns *columns,
                   const uint16_t *rows)
{
    const struct window *self = (struct window *)oper;
    const struct plan_node *node = self->exchange.node;
    struct columns values = columns_from(columns, node->rank != NULL, self->stored.exprs.count);
    return extender_collect(
        &self->exchange, frame, rows,
        &(struct collected_rows){
            .values = values,
            .keys = columns_pick(&values, self->key_places, node->keys.count, frame->task),
            .key_exprs = &node->keys,
            .order = node->rank ? columns->items[0] : NULL,
            .descending = node->descending[0]});
}

static int push(struct oper *oper, struct frame *frame)
{
    const struct window *self = (struct window *)oper;
    uint32_t checked = (self->exchange.node->rank != NULL) + self->stored.needed;
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){&self->gathered, checked, collect, oper});
}

/* Some rows of a partition, with the values that the calls need, and their parts' entries. */
struct swept {
    struct extended_rows rows;
    struct eval eval;
    const char *cursors[BATCH_ROWS];
    char *entries[BATCH_ROWS];
};

static int find_parts(struct sweep *self, const char **rows, uint32_t count, struct swept *out)
{
    const struct window *window = self->window;
    struct task *task = self->frame.task;
    bool are_records = window->exchange.node->rank;
    for (uint32_t i = 0; i < count; i++)
        out->cursors[i] = extender_values(&window->exchange, rows[i], are_records);
    out->eval = (struct eval){&self->frame, &self->frame.arena};
    out->rows = (struct extended_rows){
        .rows = rows,
        .are_records = are_records,
        .cursors = out->cursors,
        .known = rows_unpack_columns(out->cursors, count, window->stored.needed, out->eval.arena)};
    struct columns keys =
        columns_pick(&out->rows.known, window->key_places, window->parts.keys.count, task);
    return keys.items ? combiner_find(&self->parts, &out->eval, &keys, out->entries)
                      : error_no_memory(&task->error);
}

static struct states open_call(struct sweep *self, struct swept *swept,
                               const struct window_call *call, const struct vector **args)
{
    const struct expr *inner = window_aggregate(call->expr);
    for (uint32_t i = 0; i < call->arg_count; i++) {
        args[i] = swept->rows.known.items[call->places[i]];
        if (inner && aggregate_of(inner)->drops_markers)
            args[i] = eval_drop_markers(&swept->eval, args[i], swept->rows.known.rows);
    }
    return (struct states){swept->entries, call->offset, swept->rows.known.rows,
                           &self->parts.memory, NULL};
}

/* A partition's own states fit in memory, but one part may keep any number of rows. */
static int check_memory(struct sweep *self)
{
    struct task *task = self->frame.task;
    struct engine *engine = task_context(task)->engine;
    size_t allowed = MAX(16 * engine->task_bytes, engine->held_limit / engine->threads / 4) + MIB;
    size_t used = self->parts.memory.kept.used_bytes,
           more = used - MIN(used, allowed + self->held_bytes);
    if (self->parts.memory.kept.failed)
        return error_no_memory(&task->error);
    if (more && !memory_hold(engine, more))
        return error_set(&task->error, ENOMEM,
                         "the rows that %s looks back at do not fit in memory=; look back less "
                         "far, or divide them with over:",
                         excerpt_of(text_of(self->window->exchange.node->text)).text);
    self->held_bytes += more;
    return 0;
}

static int aggregate_rows(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    struct sweep *self = owner;
    struct swept swept;
    int status = find_parts(self, rows, count, &swept);
    for (uint32_t i = 0; status == 0 && i < self->window->exchange.node->aggregates.count; i++) {
        const struct window_call *call = &self->window->calls[i];
        const struct vector *args[COUNT_OF(call->places)];
        if (op_has(call->expr->op, IS_AGGREGATE))
            aggregate_of(call->expr)->update(open_call(self, &swept, call, args), args);
    }
    self->parts.memory.kept.failed |= self->frame.arena.failed;
    arena_reset(&self->frame.arena);
    return status ? status : combiner_spill_lists(&self->parts) ?: check_memory(self);
}

static void give_whole(const struct expr *call, struct states states, struct eval *eval,
                       struct value *out)
{
    size_t state_bytes = aggregate_of(call)->state_bytes;
    for (size_t row = 0; row < states.count; row++) {
        struct whole_result *result = (void *)((char *)state_of(&states, row) + state_bytes);
        if (!result->is_made)
            *result = (struct whole_result){
                value_copy(aggregate_finish(call, state_of(&states, row), states.memory, eval),
                           &states.memory->kept),
                true};
        out[row] = result->value;
    }
}

static void give_previous(uint64_t distance, struct states states, const struct vector *values,
                          struct arena *arena, struct value *out)
{
    vector_to_cells(values, (uint32_t)states.count, out);
    for (size_t row = 0; row < states.count; row++) {
        struct lag *lag = state_of(&states, row);
        queue_add_value(&lag->values, out[row], states.memory);
        out[row] = value_missing();
        if (lag->count++ < distance || states.memory->kept.failed)
            continue;
        const char *from = queue_text(&lag->values).data;
        struct value value = value_decode(&from);
        lag->values.front = (uint32_t)(from - lag->values.data);
        char *copy = value_has_bytes(value) ? arena_alloc(arena, value.size) : NULL;
        if (copy)
            value.data = copy_with_slack(copy, value.data, value.size) - value.size;
        out[row] = value;
    }
}

/* Sets a number that rises with the rows' keys, or 0 for a missing one. */
static void find_ties(struct sweep *self, const char *const *rows, uint32_t count, uint64_t *ties)
{
    struct text last = buffer_text(&self->last_key);
    for (uint32_t i = 0; i < count; i++) {
        struct text key = record_key(rows[i]);
        self->tie += !text_equal(key, last);
        ties[i] = order_key_kind(key.data) == ORDERED_MISSING ? 0 : self->tie;
        last = key;
    }
    self->last_key.size = 0;
    buffer_append_text(&self->last_key, last);
    self->parts.memory.kept.failed |= self->last_key.failed;
}

static void give_ranks(bool is_dense, struct states states, const uint64_t *ties, struct value *out)
{
    for (size_t row = 0; row < states.count; row++) {
        struct ranking *ranking = state_of(&states, row);
        ranking->rows++;
        if (ranking->tie != ties[row])
            ranking->rank = is_dense ? ranking->rank + 1 : ranking->rows;
        ranking->tie = ties[row];
        out[row] = ties[row] ? value_integer((int64_t)ranking->rank) : value_missing();
    }
}

static int extend_rows(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    struct sweep *self = owner;
    struct task *task = self->frame.task;
    uint32_t call_count = self->window->exchange.node->aggregates.count;
    const struct vector **added = arena_alloc(&task->scratch, call_count * sizeof *added);
    struct value cells[BATCH_ROWS];
    uint64_t ties[BATCH_ROWS];
    struct swept swept;
    if (!added || find_parts(self, rows, count, &swept) < 0)
        return error_no_memory(&task->error);
    const bool is_sorted = swept.rows.are_records;
    if (is_sorted)
        find_ties(self, rows, count, ties);
    for (uint32_t i = 0; i < call_count; i++) {
        const struct window_call *call = &self->window->calls[i];
        const struct vector *args[COUNT_OF(call->places)] = {&VECTOR_MISSING};
        struct states states = open_call(self, &swept, call, args);
        enum op op = call->expr->op;
        if (op == OP_PREV)
            give_previous((uint64_t)call->expr->value.units, states, args[0], swept.eval.arena,
                          cells);
        else if (op_has(op, IS_AGGREGATE))
            give_whole(call->expr, states, &swept.eval, cells);
        else if (call->sliding.call)
            sliding_apply(&call->sliding, states, args, &swept.eval, cells);
        else if (is_sorted)
            give_ranks(op == OP_DENSE_RANK, states, ties, cells);
        added[i] = vector_of_cells(cells, count, swept.eval.arena);
    }
    swept.rows.added = (struct columns){added, call_count, count};
    return check_memory(self) ?: extender_emit(&self->window->exchange, &self->frame, &swept.rows);
}

static int sweep_partition(void *owner, struct partition *partition)
{
    struct sweep *self = owner;
    const struct window *window = self->window;
    uint32_t most = batch_rows_for(window->exchange.width);
    int status =
        window->parts.field_count ? partition_each(partition, 1, most, aggregate_rows, self) : 0;
    if (status == 0)
        status = window->exchange.node->rank
                     ? partition_each_sorted(partition, most, extend_rows, self)
                     : partition_each(partition, 1, most, extend_rows, self);
    combiner_clear(&self->parts);
    return status;
}

static int sweep_partitions(struct sorted_source *source, struct merge *merge)
{
    struct sweep self = {.window = source->owner};
    self.frame = frame_of(merge->task, NULL, self.window->exchange.source.base.columns);
    combiner_init(&self.parts, &self.window->parts, merge->task);
    int status = extender_read(&self.window->exchange, merge, sweep_partition, &self);
    combiner_free(&self.parts);
    buffer_free(&self.last_key);
    arena_free(&self.frame.arena);
    memory_release(task_context(merge->task)->engine, self.held_bytes);
    return status;
}

static void lay_out_call(struct window *self, struct window_call *call)
{
    struct arena *arena = &self->exchange.arena;
    const struct expr *expr = call->expr, *inner = window_aggregate(expr);
    const struct expr_list *args = inner ? &inner->args : &expr->args;
    for (uint32_t i = 0; i < args->count; i++)
        call->places[call->arg_count++] = stored_need(&self->stored, args->items[i], arena);
    if (inner && aggregate_of(inner)->needs_spelling)
        call->places[call->arg_count++] =
            stored_need(&self->stored, args->items[0]->args.items[0], arena);
    if (expr->op == OP_MOVING && expr->args.count == 2)
        call->places[call->arg_count++] = stored_need(&self->stored, expr->args.items[1], arena);
    call->offset = self->parts.entry_bytes;
    if (inner && inner != expr)
        call->sliding = sliding_of(expr);
    if (inner == expr)
        self->parts.fields[self->parts.field_count++] =
            (struct state_field){aggregate_of(expr), expr, call->offset, 0};
    self->parts.entry_bytes +=
        (uint32_t)(inner == expr ? aggregate_of(expr)->state_bytes + sizeof(struct whole_result)
                   : inner       ? call->sliding.state_bytes
                   : expr->op == OP_PREV ? sizeof(struct lag)
                                         : sizeof(struct ranking));
}

struct oper *window_new(struct context *context, const struct plan *plan,
                        const struct plan_node *node)
{
    static const struct oper_ops ops = {.push = push, EXTENDER_OPS};
    struct window *self = (struct window *)exchange_new(context, node, &ops, sizeof *self);
    if (!self)
        return NULL;
    struct exchange *exchange = &self->exchange;
    struct arena *arena = &exchange->arena;
    *(node->loses_order ? &exchange->make_rows : &exchange->make_records) = sweep_partitions;
    self->key_places = ARENA_NEW(arena, uint32_t, node->keys.count);
    self->calls = ARENA_NEW(arena, struct window_call, node->aggregates.count);
    self->parts = (struct group_layout){
        .keys = node->keys,
        .fields = ARENA_NEW(arena, struct state_field, node->aggregates.count),
        .entry_bytes = group_first_offset(node->keys.count, false)};
    for (uint32_t i = 0; !arena->failed && i < node->keys.count; i++)
        self->key_places[i] = stored_need(&self->stored, node->keys.items[i], arena);
    for (uint32_t i = 0; !arena->failed && i < node->aggregates.count; i++) {
        self->calls[i].expr = node->aggregates.items[i];
        lay_out_call(self, &self->calls[i]);
    }
    stored_carry(&self->stored, &node->carried, arena);
    expr_list_add(&self->gathered, node->rank, arena);
    exchange_add_inputs(exchange, &self->gathered, &self->stored.exprs);
    extender_map_columns(exchange, plan, &self->stored, &node->outputs);
    return exchange_ready(exchange);
}
