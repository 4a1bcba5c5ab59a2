/* The combining half of grouping: what each task does with its own rows. */
#include "engine/exec/aggregate/group.h"

#include "engine/exec/operators/operators.h"
#include "engine/values/order.h"

struct span {
    size_t at, size;
};

/* One distinct value of one holistic aggregate in one group. */
struct distinct_value {
    uint64_t repeats;
    size_t at; /* of the encoded value in `values` */
};

/* A task's state. */
struct combiner {
    struct key_table groups;
    struct buffer states;
    struct buffer key_values;  /* encoded, group after group */
    struct arena kept;         /* what the states point to */
    struct key_table distinct; /* keyed by group number, tag and value */
    struct buffer counts, values;
    struct buffer room;
    struct tally_taker taker;
};

void group_encode_states(const struct group *group, const char *states, struct buffer *out)
{
    const struct expr_list *aggregates = &group->shuffle.stage->aggregates;
    for (uint32_t i = 0; i < aggregates->count; i++)
        aggregate_encode(aggregates->items[i]->op, states + group->offsets[i], out);
}

void group_append_record(const struct group *group, const struct value *keys, const char *states,
                         struct buffer *out, struct arena *arena)
{
    const struct expr_list *exprs = &group->shuffle.stage->keys;
    size_t at = record_begin(out);
    for (uint32_t key = 0; key < exprs->count; key++) {
        struct value_room room;
        if (keys[key].type == VALUE_MISSING)
            order_key_append(out, keys[key], false);
        else
            order_key_append_text(out, value_text(keys[key], &room), exprs->items[key]->dialect,
                                  arena);
    }
    record_end_key(out, at, false);
    for (uint32_t key = 0; key < exprs->count; key++)
        value_append(out, keys[key]);
    group_encode_states(group, states, out);
    record_end(out, at);
}

static void stage_followers(struct combiner *combiner, const struct span *keys, struct buffer *out)
{
    for (uint32_t id = 0; id < combiner->distinct.count; id++) {
        struct text key = key_table_key(&combiner->distinct, id);
        struct distinct_value distinct = BUFFER_ITEMS(&combiner->counts, struct distinct_value)[id];
        struct span group_key = keys[load_u32(key.data)];
        const char *value = combiner->values.data + distinct.at;
        size_t at = record_begin(out);
        if (!buffer_reserve(out, group_key.size))
            return;
        buffer_append(out, out->data + group_key.at, group_key.size);
        buffer_append(out, key.data + 4, key.size - 4);
        record_end_key(out, at, true);
        buffer_append_varint(out, distinct.repeats);
        value_append(out, value_decode(&value));
        record_end(out, at);
    }
}

/* Turns the table into a sorted run, and empties it. */
static int flush(const struct group *group, struct task *task)
{
    struct combiner *combiner = task->state;
    struct buffer *out = &task->bytes;
    SCOPED_BUFFER keys = {0};
    const char *values = combiner->key_values.data;
    uint32_t key_count = group->shuffle.stage->keys.count;
    struct value *row = ARENA_NEW(&combiner->kept, struct value, key_count);
    for (uint32_t id = 0; row && id < combiner->groups.count; id++) {
        size_t at = out->size;
        for (uint32_t key = 0; key < key_count; key++)
            row[key] = value_decode(&values);
        group_append_record(group, row, combiner->states.data + id * group->state_bytes, out,
                            &combiner->kept);
        if (combiner->distinct.count && !out->failed)
            buffer_append(&keys,
                          &(struct span){at + RECORD_HEADER_BYTES, record_key(out->data + at).size},
                          sizeof(struct span));
    }
    if (keys.failed || out->failed || combiner->kept.failed)
        return error_no_memory(&task->error);
    stage_followers(combiner, BUFFER_ITEMS(&keys, struct span), out);
    key_table_clear(&combiner->groups);
    key_table_clear(&combiner->distinct);
    combiner->states.size = combiner->key_values.size = 0;
    combiner->counts.size = combiner->values.size = 0;
    arena_reset(&combiner->kept);
    return task_seal_sorted(task, 0);
}

/* Sets each row's group number. False if memory runs out. */
static bool find_groups(const struct group *group, struct combiner *combiner,
                        const struct cells *cells, uint32_t *ids)
{
    uint32_t key_count = group->shuffle.stage->keys.count, known = combiner->groups.count;
    uint32_t before = known;
    if (row_keys_find(&combiner->groups, cells, key_count, &combiner->room, ids))
        return !combiner->room.failed;
    for (uint32_t row = 0, rows = cells->rows; row < rows; row++) {
        if (LIKELY(ids[row] != KEY_ABSENT))
            continue;
        ids[row] =
            key_table_add(&combiner->groups, row_key(cells, row, key_count, &combiner->room));
        if (ids[row] < known)
            continue;
        if (ids[row] == KEY_ABSENT)
            return false;
        known++;
        for (uint32_t key = 0; key < key_count; key++)
            value_append(&combiner->key_values, cells_column(cells, key)[row]);
    }
    buffer_fill(&combiner->states, 0, (known - before) * group->state_bytes);
    return !combiner->states.failed && !combiner->key_values.failed && !combiner->room.failed;
}

static bool add_distinct(struct combiner *combiner, const struct expr *aggregate, uint32_t place,
                         uint32_t group_id, struct value value)
{
    struct buffer *key = &combiner->room;
    char head[4 + GROUP_TAG_BYTES];
    group_tag_put(store_u32(head, group_id), place);
    key->size = 0;
    buffer_append(key, head, sizeof head);
    struct value_room room;
    if (aggregate->op == OP_COUNT_DISTINCT)
        record_append_row_key(key, value_text(value, &room));
    else
        order_key_append(key, value, false);
    uint32_t id = key->failed ? KEY_ABSENT : key_table_add(&combiner->distinct, buffer_text(key));
    if (id == BUFFER_COUNT(&combiner->counts, struct distinct_value)) {
        buffer_append(&combiner->counts, &(struct distinct_value){0, combiner->values.size},
                      sizeof(struct distinct_value));
        value_append(&combiner->values,
                     aggregate->op == OP_COUNT_DISTINCT ? value_missing() : value);
    }
    if (id == KEY_ABSENT || combiner->counts.failed || combiner->values.failed)
        return false;
    BUFFER_ITEMS(&combiner->counts, struct distinct_value)[id].repeats++;
    return true;
}

static size_t combiner_bytes(const struct combiner *combiner)
{
    return key_table_bytes(&combiner->groups) + combiner->states.size + combiner->key_values.size +
           combiner->kept.used_bytes + key_table_bytes(&combiner->distinct) +
           combiner->counts.size + combiner->values.size;
}

static int combine(struct oper *self, struct frame *frame, const struct cells *given,
                   const uint16_t *rows)
{
    const struct group *group = (struct group *)self;
    const struct stage *stage = group->shuffle.stage;
    struct task *task = frame->task;
    struct combiner *combiner = task->state;
    uint32_t ids[BATCH_ROWS], column = stage->keys.count;
    struct cells rest = *given, *cells = &rest;
    if (tally_take(group, &combiner->taker, cells, task) < 0)
        return error_status(&task->error);
    if (!find_groups(group, combiner, cells, ids))
        return error_no_memory(&task->error);

    for (uint32_t i = 0; i < stage->aggregates.count; i++) {
        const struct expr *aggregate = stage->aggregates.items[i];
        const struct value *values = aggregate->args.count ? cells_column(cells, column++) : NULL;
        aggregate_update(
            aggregate->op,
            (struct states){combiner->states.data, group->offsets[i], group->state_bytes, ids},
            values, cells->rows, &combiner->kept);
        for (uint32_t row = 0; values && op_is_holistic(aggregate->op) && row < cells->rows; row++)
            if (values[row].type != VALUE_MISSING &&
                !add_distinct(combiner, aggregate, i, ids[row], values[row]))
                return error_no_memory(&task->error);
    }
    return combiner_bytes(combiner) > 2 * task_block_bytes(task) ? flush(group, task) : 0;
}

static int push(struct oper *self, struct frame *frame)
{
    const struct expr_list *inputs = &((struct shuffle *)self)->inputs;
    if (!task_state(frame->task, sizeof(struct combiner)))
        return -ENOMEM;
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){inputs, inputs->count, combine, self});
}

static int finish(struct oper *self, struct task *task)
{
    struct combiner *combiner = task->state;
    if (combiner && tally_seal((struct group *)self, &combiner->taker, task) < 0)
        return error_status(&task->error);
    return combiner ? flush((struct group *)self, task) : 0;
}

static void discard(struct task *task)
{
    struct combiner *combiner = task->state;
    key_table_free(&combiner->groups);
    key_table_free(&combiner->distinct);
    buffer_free(&combiner->states);
    buffer_free(&combiner->key_values);
    buffer_free(&combiner->counts);
    buffer_free(&combiner->values);
    buffer_free(&combiner->room);
    buffer_free(&combiner->taker.tuples);
    arena_free(&combiner->kept);
}

static int restore(struct oper *self, struct task *task, int32_t file_shift)
{
    return task_seal_records(task);
}

static int commit(struct oper *self, struct task *task, struct error *err)
{
    return tally_commit((struct group *)self, task, err) < 0 ? error_status(err)
                                                             : shuffle_commit(self, task, err);
}

static int drain(struct oper *self, struct row_source **out, struct error *err)
{
    struct shuffle *shuffle = (struct shuffle *)self;
    shuffle->source.read = group_read;
    *out = &shuffle->source.base;
    if (tally_drain((struct group *)self, out, err) < 0)
        return error_status(err);
    return sorter_drain(&shuffle->sorter, false, &shuffle->source, err);
}

static void release(struct oper *self)
{
    tally_free((struct group *)self);
    shuffle_release(self);
}

void group_allow_tally(struct oper *self)
{
    struct group *group = (struct group *)self;
    const struct stage *stage = group->shuffle.stage;
    group->tally.is_possible = stage->keys.count == 1;
    for (uint32_t i = 0; i < stage->aggregates.count; i++)
        group->tally.is_possible &= !op_is_holistic(stage->aggregates.items[i]->op);
}

struct oper *group_new(struct context *context, const struct stage *stage)
{
    static const struct oper_ops ops = {.push = push,
                                        .finish = finish,
                                        .discard = discard,
                                        .commit = commit,
                                        .drain = drain,
                                        .release = release,
                                        .restore = restore};
    struct group *group = (struct group *)shuffle_new(context, stage, &ops, sizeof *group);
    if (!group)
        return NULL;
    struct shuffle *shuffle = &group->shuffle;
    shuffle->sorter.fold = group_fold;

    group->offsets = ARENA_NEW(&shuffle->arena, size_t, stage->aggregates.count);
    for (uint32_t i = 0; group->offsets && i < stage->aggregates.count; i++) {
        const struct expr *aggregate = stage->aggregates.items[i];

        group->offsets[i] = group->state_bytes;
        group->state_bytes += aggregate_state_bytes(aggregate->op);
        if (aggregate->args.count)
            expr_list_add(&shuffle->inputs, aggregate->args.items[0], &shuffle->arena);
    }
    for (uint32_t slot = stage->first_slot; slot < stage->end_slot; slot++)
        shuffle_yield(shuffle, slot);
    return shuffle_ready(shuffle);
}
