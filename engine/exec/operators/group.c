/*
 * by: and agg:. Each task combines its rows, and each partition of the groups is then finished on
 * its own. For count_distinct, the pairs of a group and a value are first combined in the same way,
 * and a round turns them into counts. So not even one group's values have to fit in memory.
 */
#include "engine/exec/aggregate/combiner.h"
#include "engine/exec/operators/operators.h"

enum { ROW_COMBINED, ROW_RAW, ROW_PAIR, ROW_COUNTED };

struct group {
    struct exchange exchange;
    struct group_layout groups;
    /* Its keys are the group's, a value, and if there are several such fields, the field's number.
     */
    struct group_layout pairs;
    uint32_t distinct_count, first_distinct;
    uint32_t *field_of; /* for each aggregate */
};

/* A task's state. */
struct grouping {
    const struct group *group;
    struct combiner groups, pairs;
    struct partitioner out;
    struct frame frame;
};

static void grouping_init(struct grouping *self, const struct group *group, struct task *task)
{
    *self = (struct grouping){.group = group,
                              .frame = frame_of(task, NULL, group->exchange.node->columns)};
    combiner_init(&self->groups, &group->groups, task);
    combiner_init(&self->pairs, &group->pairs, task);
}

static void grouping_free(struct grouping *self)
{
    combiner_free(&self->groups);
    combiner_free(&self->pairs);
    buffer_free(&self->out.rows);
    arena_free(&self->frame.arena);
}

#define SCOPED_GROUPING __attribute__((cleanup(grouping_free))) struct grouping

static int take_pairs(struct grouping *self, struct eval *eval, const struct columns *keys,
                      const struct vector *values, uint32_t field)
{
    uint32_t width = self->group->pairs.keys.count, count = 0;
    const struct vector **items = arena_alloc(eval->arena, (keys->count + 2) * sizeof *items);
    if (!items)
        return error_no_memory(&eval->frame->task->error);
    memcpy(items, keys->items, keys->count * sizeof *items);
    items[keys->count] = values;
    items[keys->count + 1] = vector_constant(value_integer(field), keys->rows, eval->arena);
    struct columns pairs = {items, width, keys->rows};
    uint16_t present[BATCH_ROWS];
    for (uint32_t row = 0; values->flags && row < keys->rows; row++) {
        present[count] = (uint16_t)row;
        count += values->flags[row] != ROW_MISSING;
    }
    if (values->flags)
        pairs = columns_gather(&pairs, (struct selection){present, count}, eval->arena);
    if (!pairs.items)
        return error_no_memory(&eval->frame->task->error);
    return pairs.rows ? combiner_take(&self->pairs, eval, &pairs, &self->out) : 0;
}

static const struct vector *spelling_of(const struct vector *ordered)
{
    bool may_hold_times = ordered->cells || vector_is_time(ordered) || ordered->type == VALUE_CLOCK;
    return may_hold_times && ordered->written ? ordered->written : &VECTOR_MISSING;
}

static int take(struct oper *oper, struct frame *frame, const struct columns *given,
                const uint16_t *rows)
{
    const struct group_layout *layout = &((struct group *)oper)->groups;
    struct grouping *self = frame->task->state;
    struct eval eval = {frame, &frame->task->scratch};
    struct columns keys = columns_from(given, 0, layout->keys.count);
    uint32_t width = keys.count, next = keys.count;
    const struct vector **items =
        arena_alloc(eval.arena, (width + layout->arg_count) * sizeof *items);
    if (!items)
        return error_no_memory(&frame->task->error);
    memcpy(items, keys.items, keys.count * sizeof *items);
    for (uint32_t i = 0; i < layout->field_count; i++) {
        const struct aggregate *aggregate = layout->fields[i].aggregate;
        for (uint32_t arg = 0; arg < layout->fields[i].call->args.count; arg++) {
            const struct vector *own = given->items[next++];
            own = aggregate->drops_markers ? eval_drop_markers(&eval, own, given->rows) : own;
            if (aggregate->update)
                items[width++] = own;
            else if (take_pairs(self, &eval, &keys, own, i) < 0)
                return error_status(&frame->task->error);
            if (aggregate->needs_spelling)
                items[width++] = spelling_of(own);
        }
    }
    return combiner_take(&self->groups, &eval, &(struct columns){items, width, given->rows},
                         &self->out);
}

static int push(struct oper *oper, struct frame *frame)
{
    const struct expr_list *inputs = &((struct exchange *)oper)->inputs;
    bool is_first = !frame->task->state;
    if (!task_state(frame->task, sizeof(struct grouping)))
        return -ENOMEM;
    if (is_first)
        grouping_init(frame->task->state, (struct group *)oper, frame->task);
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){inputs, inputs->count, take, oper});
}

static int finish(struct oper *oper, struct task *task)
{
    struct grouping *self = task->state;
    if (self && (combiner_flush(&self->groups, ROW_COMBINED, &self->out) < 0 ||
                 combiner_flush(&self->pairs, ROW_PAIR, &self->out) < 0))
        return error_status(&task->error);
    return self ? partitioner_seal(&self->out, task, true) : 0;
}

static void discard(struct task *task)
{
    grouping_free(task->state);
}

static int restore(struct oper *oper, struct task *task, int32_t file_shift)
{
    return task_seal_records(task);
}

static struct eval eval_of(struct grouping *self)
{
    return (struct eval){&self->frame, &self->frame.task->scratch};
}

static int merge_rows(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    struct grouping *self = owner;
    struct eval eval = eval_of(self);
    return combiner_merge(kind == ROW_PAIR ? &self->pairs : &self->groups, &eval, kind == ROW_RAW,
                          rows, count);
}

static int merge_kinds(struct grouping *self, struct partition *partition, unsigned kinds)
{
    const struct group_layout *layout = &self->group->groups;
    return partition_each(partition, kinds, batch_rows_for(layout->keys.count + layout->arg_count),
                          merge_rows, self);
}

static int pass_on(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    struct grouping *self = owner;
    for (uint32_t i = 0; i < count; i++)
        if (partitioner_copy(&self->out, self->frame.task, rows[i]) < 0)
            return error_status(&self->frame.task->error);
    return partitioner_seal(&self->out, self->frame.task, false);
}

static int count_some_pairs(struct grouping *self, size_t first, uint32_t count)
{
    const struct group *group = self->group;
    struct eval eval = eval_of(self);
    struct columns pairs = combiner_keys(&self->pairs, first, count, eval.arena);
    char *entries[BATCH_ROWS];
    if (combiner_find(&self->groups, &eval,
                      &(struct columns){pairs.items, group->groups.keys.count, count}, entries) < 0)
        return error_status(&self->frame.task->error);
    for (uint32_t row = 0; row < count; row++) {
        int64_t field = group->distinct_count > 1 ? pairs.items[pairs.count - 1]->units[row]
                                                  : group->first_distinct;
        ++*(uint64_t *)(void *)(entries[row] + group->groups.fields[field].offset);
    }
    return combiner_is_full(&self->groups) ? combiner_flush(&self->groups, ROW_COUNTED, &self->out)
                                           : 0;
}

static int count_pairs(void *owner, struct partition *partition)
{
    struct grouping *self = owner;
    struct arena *scratch = &partition->task->scratch, mark = *scratch;
    int status =
        partition_each(partition, 1 << ROW_COMBINED | 1 << ROW_RAW, BATCH_ROWS, pass_on, self);
    status = status ? status : merge_kinds(self, partition, 1 << ROW_PAIR);
    size_t count = hash_table_count(&self->pairs.table),
           most = batch_rows_for(self->group->pairs.keys.count);
    for (size_t done = 0; done < count && status == 0; done += most) {
        status = count_some_pairs(self, done, (uint32_t)MIN(most, count - done));
        arena_rewind(scratch, &mark);
    }
    combiner_clear(&self->pairs);
    return status;
}

static int make_counts(struct sorted_source *source, struct merge *merge)
{
    SCOPED_GROUPING self;
    grouping_init(&self, source->owner, merge->task);
    int status = partitions_read(merge, 2 * task_block_bytes(merge->task), count_pairs, &self);
    status = status ? status : combiner_flush(&self.groups, ROW_COUNTED, &self.out);
    return status ? status : partitioner_seal(&self.out, merge->task, true);
}

static const struct vector *finish_aggregate(struct grouping *self, uint32_t place, size_t first,
                                             uint32_t count)
{
    const struct expr *call = self->group->exchange.node->aggregates.items[place];
    size_t offset = self->group->groups.fields[self->group->field_of[place]].offset;
    struct arena *arena = &self->frame.arena;
    struct value cells[BATCH_ROWS];
    for (uint32_t i = 0; i < count; i++)
        cells[i] = aggregate_finish(call, hash_table_entry(&self->groups.table, first + i) + offset,
                                    &self->groups.memory, &(struct eval){&self->frame, arena});
    arena->failed |= self->groups.memory.kept.failed;
    return vector_of_cells(cells, count, arena);
}

static int push_groups(struct grouping *self)
{
    uint32_t width = self->group->exchange.width, most = batch_rows_for(width);
    size_t total = hash_table_count(&self->groups.table);
    int status = 0;
    for (size_t done = 0; done < total && status == 0; done += most) {
        uint32_t count = (uint32_t)MIN(most, total - done);
        struct columns keys = combiner_keys(&self->groups, done, count, &self->frame.arena);
        const struct vector **items =
            keys.items ? arena_alloc(&self->frame.arena, width * sizeof *items) : NULL;
        for (uint32_t column = 0; items && column < width; column++)
            items[column] = column < keys.count
                                ? keys.items[column]
                                : finish_aggregate(self, column - keys.count, done, count);
        status = frame_push_columns(&self->frame, &(struct columns){items, width, count}, NULL);
    }
    combiner_clear(&self->groups);
    return status;
}

/* The counts come last, since their spelling of a key need not be its first row's. */
static int finish_partition(void *owner, struct partition *partition)
{
    struct grouping *self = owner;
    int status = merge_kinds(self, partition, 1 << ROW_COMBINED | 1 << ROW_RAW);
    if (status == 0 && self->group->distinct_count)
        status = merge_kinds(self, partition, 1 << ROW_COUNTED);
    return status ? status : push_groups(self);
}

static int make_rows(struct sorted_source *source, struct merge *merge)
{
    SCOPED_GROUPING self;
    grouping_init(&self, source->owner, merge->task);
    if (merge->record || self.group->groups.keys.count)
        return partitions_read(merge, 2 * task_block_bytes(merge->task), finish_partition, &self);
    /* With no by:, even no rows make one group. */
    struct eval eval = eval_of(&self);
    int status =
        combiner_find(&self.groups, &eval, &(struct columns){(const struct vector *[]){NULL}, 0, 1},
                      (char *[]){NULL});
    return status ? status : push_groups(&self);
}

static uint32_t find_field(const struct group_layout *layout, const struct expr *call)
{
    uint32_t place = 0;
    for (; place < layout->field_count; place++) {
        const struct state_field *field = &layout->fields[place];
        if (field->aggregate->update == aggregate_of(call)->update &&
            (!call->args.count || !memcmp(field->call->args.items, call->args.items,
                                          call->args.count * sizeof(struct expr *))))
            break;
    }
    return place;
}

static void add_field(struct group *self, const struct expr *call)
{
    struct group_layout *layout = &self->groups;
    const struct aggregate *aggregate = aggregate_of(call);
    layout->fields[layout->field_count++] =
        (struct state_field){aggregate, call, layout->entry_bytes, layout->arg_count};
    layout->entry_bytes += (uint32_t)aggregate->state_bytes;
    layout->arg_count += (aggregate->update ? call->args.count : 0) + aggregate->needs_spelling;
    exchange_add_inputs(&self->exchange, &self->exchange.inputs, &call->args);
    if (!aggregate->update && !self->distinct_count++)
        self->first_distinct = layout->field_count - 1;
}

static void lay_out_pairs(struct group *self)
{
    struct expr_list *keys = &self->pairs.keys;
    exchange_add_inputs(&self->exchange, keys, &self->groups.keys);
    for (uint32_t i = 0; i < MIN(self->distinct_count, 2); i++)
        expr_list_add(keys, self->groups.fields[self->first_distinct].call->args.items[0],
                      &self->exchange.arena);
    self->pairs.entry_bytes = group_first_offset(keys->count, false);
    self->pairs.combined_kind = self->pairs.raw_kind = ROW_PAIR;
}

struct oper *group_new(struct context *context, const struct plan_node *node)
{
    static const struct oper_ops ops = {.push = push,
                                        .finish = finish,
                                        .discard = discard,
                                        .commit = exchange_commit,
                                        .release = exchange_release,
                                        .restore = restore,
                                        .combines = true};
    struct group *self = (struct group *)exchange_new(context, node, &ops, sizeof *self);
    if (!self)
        return NULL;
    struct exchange *exchange = &self->exchange;
    exchange->make_records = make_counts;
    exchange->make_rows = make_rows;
    exchange->width = node->outputs.count;
    self->field_of = ARENA_NEW(&exchange->arena, uint32_t, node->aggregates.count);
    self->groups = (struct group_layout){
        .keys = node->keys,
        .fields = ARENA_NEW(&exchange->arena, struct state_field, node->aggregates.count),
        .entry_bytes = group_first_offset(node->keys.count, node->checks_spelling),
        .unpartitioned_keys = node->feeds_pivot,
        .checks_spelling = node->checks_spelling,
        .combined_kind = ROW_COMBINED,
        .raw_kind = ROW_RAW};
    for (uint32_t i = 0; !exchange->arena.failed && i < node->aggregates.count; i++)
        if ((self->field_of[i] = find_field(&self->groups, node->aggregates.items[i])) ==
            self->groups.field_count)
            add_field(self, node->aggregates.items[i]);
    lay_out_pairs(self);
    return exchange_ready(exchange);
}
