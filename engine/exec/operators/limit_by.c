/* The first rows of each key, in input order: distinct:, and head: with by=. */
#include "engine/exec/operators/operators.h"
#include "engine/exec/sort/shuffle.h"

/* A task's state: how many rows of each key it has passed on. */
struct passed {
    struct key_table keys;
    struct buffer counts; /* uint64_t */
    struct buffer key;
};

static int stage_rows(struct oper *self, struct frame *frame, const struct cells *cells,
                      const uint16_t *rows)
{
    uint32_t key_count = ((struct shuffle *)self)->stage->keys.count;
    struct task *task = frame->task;
    struct passed *passed = task->state;
    struct buffer *out = &task->bytes;
    for (uint32_t row = 0; row < cells->rows; row++) {
        size_t at = record_begin(out);
        record_append_row_key(out, row_key(cells, row, key_count, &passed->key));
        record_end_key(out, at, false);
        position_append(out, task);
        origin_append(out, frame_origin(frame, rows[row]));
        cells_encode(cells, row, key_count, out);
        record_end(out, at);
    }
    return task_seal_sorted(task, 2 * task_block_bytes(task));
}

static int stage_early_rows(struct oper *self, struct frame *frame, const struct cells *keys,
                            const uint16_t *rows)
{
    const struct shuffle *pick = (struct shuffle *)self;
    struct passed *passed = frame->task->state;
    uint16_t early[BATCH_ROWS];
    uint32_t count = 0;
    if (key_table_bytes(&passed->keys) > task_block_bytes(frame->task)) {
        key_table_clear(&passed->keys);
        passed->counts.size = 0;
    }
    for (uint32_t row = 0; row < keys->rows; row++) {
        uint32_t id = key_table_add(&passed->keys, row_key(keys, row, keys->columns, &passed->key));
        if (id == BUFFER_COUNT(&passed->counts, uint64_t))
            buffer_fill(&passed->counts, 0, sizeof(uint64_t));
        if (id == KEY_ABSENT || passed->counts.failed || passed->key.failed)
            return error_no_memory(&frame->task->error);
        if (BUFFER_ITEMS(&passed->counts, uint64_t)[id]++ < pick->stage->limit)
            early[count++] = rows[row];
    }
    return frame_gather(frame, (struct selection){early, count},
                        &(struct gather){&pick->inputs, 0, stage_rows, self});
}

static int push(struct oper *self, struct frame *frame)
{
    const struct expr_list *keys = &((struct shuffle *)self)->stage->keys;
    if (!task_state(frame->task, sizeof(struct passed)))
        return -ENOMEM;
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){keys, keys->count, stage_early_rows, self});
}

static void discard(struct task *task)
{
    struct passed *passed = task->state;
    key_table_free(&passed->keys);
    buffer_free(&passed->counts);
    buffer_free(&passed->key);
}

/* Takes one record, and says whether it is among the first of its key. */
static bool is_early(const struct shuffle *pick, const struct merge *merge, struct buffer *key,
                     uint64_t *seen)
{
    if (!merge_at_key(merge, key)) {
        merge_copy_key(merge, key);
        *seen = 0;
    }
    return (*seen)++ < pick->stage->limit;
}

static void drop_late_rows(void *owner, struct merge *merge, struct buffer *out)
{
    SCOPED_BUFFER key = {0};
    uint64_t seen = 0;
    for (; merge->record && out->size < task_block_bytes(merge->task); merge_next(merge))
        if (is_early(owner, merge, &key, &seen))
            buffer_append(out, merge->record, record_size(merge->record));
    buffer_check(&key, &merge->task->error);
}

static int restore_order(struct sorted_source *source, struct merge *merge)
{
    struct task *task = merge->task;
    SCOPED_BUFFER key = {0};
    uint64_t seen = 0;
    for (; merge->record; merge_next(merge)) {
        if (!is_early(source->owner, merge, &key, &seen))
            continue;
        struct text payload = record_payload(merge->record);
        size_t at = record_begin(&task->bytes);
        buffer_append(&task->bytes, payload.data, POSITION_BYTES);
        record_end_key(&task->bytes, at, false);
        buffer_append(&task->bytes, payload.data + POSITION_BYTES, payload.size - POSITION_BYTES);
        record_end(&task->bytes, at);
        task_seal_sorted(task, 2 * task_block_bytes(task));
    }
    return buffer_check(&key, &task->error) < 0 ? -ENOMEM : task_seal_sorted(task, 0);
}

static int drain(struct oper *self, struct row_source **out, struct error *err)
{
    if (shuffle_again((struct shuffle *)self, restore_order, err) < 0)
        return error_status(err);
    return shuffle_drain_rows(self, out, err);
}

struct oper *pick_new(struct context *context, const struct stage *stage)
{
    static const struct oper_ops ops = {.push = push,
                                        .finish = shuffle_finish,
                                        .discard = discard,
                                        .commit = shuffle_commit,
                                        .drain = drain,
                                        .release = shuffle_release};
    struct shuffle *pick = shuffle_new(context, stage, &ops, sizeof *pick);
    if (pick)
        pick->sorter.fold = drop_late_rows;
    return shuffle_ready(pick);
}
