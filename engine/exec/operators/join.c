/*
 * join: and leftjoin:. The other side is sorted by key. If it then fits in memory it is indexed,
 * and this side's rows look up their matches as they pass. Otherwise they join it in the sorter,
 * are matched there, and are sorted back into their own order. Both ways give the same rows.
 */
#include "engine/exec/core/expansion.h"
#include "engine/exec/operators/operators.h"
#include "engine/exec/sort/shuffle.h"

#include <stdlib.h>

/* The first byte of a payload. */
enum side { OTHER_SIDE, THIS_SIDE };
/* Beyond this, building one index takes longer than sorting both sides in parallel. */
enum { MOST_INDEXED_ROWS = 2 << 20, INDEX_BYTES_PER_ROW = 96 };

struct join {
    struct shuffle shuffle;
    struct expr_list side_inputs; /* the other side's keys, then its columns that are used */
    uint32_t side_width;
    uint32_t *side_columns; /* each new slot's place among those */

    struct key_table keys;
    struct buffer firsts; /* uint32_t: each key's first row, and then the number of rows */
    struct value *rows;   /* and one more, all missing */
    size_t held_bytes;
};

static bool has_missing_key(const struct cells *cells, uint32_t row, uint32_t key_count)
{
    bool missing = false;
    for (uint32_t key = 0; key < key_count; key++)
        missing |= cells_column(cells, key)[row].type == VALUE_MISSING;
    return missing;
}

ALWAYS_INLINE int stage_side(struct oper *self, struct frame *frame, const struct cells *cells,
                             const uint16_t *rows, enum side side)
{
    const struct stage *stage = ((struct shuffle *)self)->stage;
    struct task *task = frame->task;
    struct buffer *out = &task->bytes;
    SCOPED_BUFFER room = {0};
    for (uint32_t row = 0; row < cells->rows; row++) {
        if (has_missing_key(cells, row, stage->keys.count) &&
            !(side == THIS_SIDE && stage->keeps_unmatched))
            continue;
        size_t at = record_begin(out);
        record_append_row_key(out, row_key(cells, row, stage->keys.count, &room));
        record_end_key(out, at, false);
        buffer_append_byte(out, (char)side);
        if (side == THIS_SIDE) {
            position_append(out, task);
            origin_append(out, frame_origin(frame, rows[row]));
        }
        cells_encode(cells, row, stage->keys.count, out);
        record_end(out, at);
    }
    out->failed |= room.failed;
    return task_seal_sorted(task, 2 * task_block_bytes(task));
}

static int stage_other_side(struct oper *self, struct frame *frame, const struct cells *cells,
                            const uint16_t *rows)
{
    return stage_side(self, frame, cells, rows, OTHER_SIDE);
}

static int stage_this_side(struct oper *self, struct frame *frame, const struct cells *cells,
                           const uint16_t *rows)
{
    return stage_side(self, frame, cells, rows, THIS_SIDE);
}

static int push_other_side(struct oper *self, struct frame *frame)
{
    const struct expr_list *inputs = &((struct join *)self)->side_inputs;
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){inputs, inputs->count, stage_other_side, self});
}

static int push_to_sorter(struct oper *self, struct frame *frame)
{
    const struct shuffle *shuffle = (struct shuffle *)self;
    return frame_gather(
        frame, frame_selection(frame),
        &(struct gather){&shuffle->inputs, shuffle->stage->keys.count, stage_this_side, self});
}

static int look_up(struct oper *self, struct frame *frame, const struct cells *keys,
                   const uint16_t *rows)
{
    const struct join *join = (struct join *)self;
    const struct stage *stage = join->shuffle.stage;
    const uint32_t *firsts = BUFFER_ITEMS(&join->firsts, uint32_t);
    const struct value *unmatched =
        join->rows + (size_t)firsts[join->keys.count] * join->side_width;
    struct expansion *expansion = expansion_begin(frame, stage, self->next);
    if (!expansion)
        return -ENOMEM;
    expansion->columns = join->side_columns;
    SCOPED_BUFFER room = {0};
    int status = 0;
    uint32_t ids[BATCH_ROWS];
    row_keys_find(&join->keys, keys, keys->columns, &room, ids);
    for (uint32_t row = 0; row < keys->rows && status == 0; row++) {
        uint32_t id = ids[row];
        if (id != KEY_ABSENT)
            for (size_t match = firsts[id]; match < firsts[id + 1] && status == 0; match++)
                status = expansion_add(expansion, rows[row], join->rows + match * join->side_width);
        else if (stage->keeps_unmatched)
            status = expansion_add(expansion, rows[row], unmatched);
    }
    return expansion_end(expansion, status ? status : buffer_check(&room, &frame->task->error));
}

static int push_to_index(struct oper *self, struct frame *frame)
{
    const struct expr_list *keys = &((struct shuffle *)self)->stage->keys;
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){keys, keys->count, look_up, self});
}

/* The one task of its pipeline, so it may fill in the join. Values borrow the sorter's memory. */
static int build_index(struct sorted_source *source, struct merge *merge)
{
    struct join *join = source->owner;
    struct value *cell = join->rows;
    uint32_t row = 0;
    for (; merge->record; merge_next(merge), row++) {
        uint32_t id = key_table_add(&join->keys, record_row_key(merge->record));
        if (id == KEY_ABSENT)
            return error_no_memory(&merge->task->error);
        if (id == BUFFER_COUNT(&join->firsts, uint32_t))
            buffer_append(&join->firsts, &row, sizeof row);
        const char *from = record_payload(merge->record).data + 1;
        for (uint32_t column = 0; column < join->side_width; column++)
            *cell++ = value_decode(&from);
    }
    buffer_append(&join->firsts, &row, sizeof row);
    return buffer_check(&join->firsts, &merge->task->error);
}

/* The other side's rows of one key. There may be more than memory holds. */
struct matches {
    struct buffer key, rows, room;
    struct block_list earlier;
};

static void emit_matches(struct task *task, struct text own, struct text matches)
{
    struct buffer *out = &task->bytes;
    for (const char *at = matches.data; at < matches.data + matches.size && !task->error.code;) {
        size_t size = varint_take(&at), record = record_begin(out);
        buffer_append(out, own.data, POSITION_BYTES);
        record_end_key(out, record, false);
        buffer_append(out, own.data + POSITION_BYTES, own.size - POSITION_BYTES);
        buffer_append(out, at, size);
        record_end(out, record);
        at += size;
        if (UNLIKELY(out->size >= 2 * task_block_bytes(task)) && task_check(task) == 0)
            task_seal_sorted(task, 0);
    }
}

static void match_record(const struct join *join, struct task *task, struct matches *matches,
                         struct text payload)
{
    struct text rest = {payload.data + 1, payload.size - 1}, earlier;
    if (payload.data[0] == OTHER_SIDE) {
        buffer_append_varint(&matches->rows, rest.size);
        buffer_append_text(&matches->rows, rest);
        if (matches->rows.size > task_block_bytes(task))
            spill_block_seal(task_context(task), &matches->rows, false, &matches->earlier,
                             &task->error);
        return;
    }
    if (!matches->rows.size && !matches->earlier.first && join->shuffle.stage->keeps_unmatched) {
        buffer_append_varint(&matches->rows, join->side_width);
        buffer_fill(&matches->rows, VALUE_MISSING, join->side_width);
    }
    for (const struct spill_block *block = matches->earlier.first; block; block = block->next)
        if (spill_block_view(task_context(task), block, &matches->room, &earlier, &task->error) ==
            0)
            emit_matches(task, rest, earlier);
    if (buffer_check(&matches->rows, &task->error) == 0 && matches->rows.size)
        emit_matches(task, rest, buffer_text(&matches->rows));
}

/* The other side went in first, so for each key its rows come out first. */
static int match_sorted(struct sorted_source *source, struct merge *merge)
{
    struct task *task = merge->task;
    struct matches matches = {0};
    while (merge->record && buffer_check(&matches.key, &task->error) == 0) {
        merge_copy_key(merge, &matches.key);
        for (; merge_at_key(merge, &matches.key); merge_next(merge))
            match_record(source->owner, task, &matches, record_payload(merge->record));
        matches.rows.size = 0;
        block_list_free(task_context(task), &matches.earlier);
    }
    buffer_free(&matches.key);
    buffer_free(&matches.rows);
    buffer_free(&matches.room);
    return task_seal_sorted(task, 0);
}

static int drain(struct oper *self, struct row_source **out, struct error *err)
{
    if (shuffle_again((struct shuffle *)self, match_sorted, err) < 0)
        return error_status(err);
    return shuffle_drain_rows(self, out, err);
}

static void release(struct oper *self)
{
    struct join *join = (struct join *)self;
    memory_release(join->shuffle.sorter.context->engine, join->held_bytes);
    key_table_free(&join->keys);
    buffer_free(&join->firsts);
    free(join->rows);
    shuffle_release(self);
}

void join_turn_to_sorting(struct oper *self)
{
    static const struct oper_ops by_sorting = {.push = push_to_sorter,
                                               .finish = shuffle_finish,
                                               .commit = shuffle_commit,
                                               .drain = drain,
                                               .release = release};
    self->ops = &by_sorting;
}

int join_turn(struct oper *self, struct error *err)
{
    static const struct oper_ops by_index = {.push = push_to_index, .release = release};
    struct join *join = (struct join *)self;
    struct sorter *sorter = &join->shuffle.sorter;
    struct engine *engine = sorter->context->engine;
    uint64_t rows = sorter_rows_in_memory(sorter);
    size_t bytes = rows * (INDEX_BYTES_PER_ROW + join->side_width * sizeof *join->rows);
    join_turn_to_sorting(self);
    if (rows > MOST_INDEXED_ROWS || engine->held_bytes + bytes > engine->held_limit / 4 * 3 ||
        !memory_hold(engine, bytes))
        return 0;
    self->ops = &by_index;
    join->held_bytes = bytes;
    join->rows = calloc((rows + 1) * join->side_width + 1, sizeof *join->rows);
    struct sorted_source source = {.read = build_index, .owner = join};
    if (!join->rows)
        return error_no_memory(err);
    if (sorter_drain(sorter, true, &source, err) < 0)
        return error_status(err);
    return pipeline_run(&(struct pipeline){.context = sorter->context, .source = &source.base},
                        err);
}

struct oper *join_new(struct context *context, const struct plan *plan, const struct stage *stage)
{
    static const struct oper_ops ops = {.push = push_other_side,
                                        .finish = shuffle_finish,
                                        .commit = shuffle_commit,
                                        .release = release};
    struct join *join = (struct join *)shuffle_new(context, stage, &ops, sizeof *join);
    if (!join)
        return NULL;
    struct arena *arena = &join->shuffle.arena;
    join->side_columns = ARENA_NEW(arena, uint32_t, stage->side_columns.count);
    for (uint32_t i = 0; i < stage->side_keys.count; i++)
        expr_list_add(&join->side_inputs, stage->side_keys.items[i], arena);
    for (uint32_t i = 0; join->side_columns && i < stage->side_columns.count; i++) {
        if (plan_slot(plan, stage->first_slot + i)->uses) {
            expr_list_add(&join->side_inputs, stage->side_columns.items[i], arena);
            shuffle_yield(&join->shuffle, stage->first_slot + i);
            join->side_columns[i] = join->side_width++;
        }
    }
    return shuffle_ready(&join->shuffle);
}
