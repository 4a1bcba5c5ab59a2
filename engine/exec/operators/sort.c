/* sort:. When only its first rows are wanted, each task keeps just those. */
#include "engine/exec/operators/operators.h"
#include "engine/exec/sort/shuffle.h"
#include "engine/values/order.h"

enum { LEAST_BETWEEN_CUTS = 64 };

/* A task's state for a limited sort. */
struct top {
    uint64_t staged;
    struct buffer worst;       /* once enough rows are known: the key that a row must beat */
    struct value worst_number; /* the first key's value there, if known and a decimal */
    struct buffer key;
};

static void append_keys(const struct stage *stage, const struct cells *cells, uint32_t row,
                        struct buffer *out)
{
    for (uint32_t key = 0; key < stage->keys.count; key++)
        order_key_append(out, cells_column(cells, key)[row], stage->descending[key]);
}

static int stage_rows(struct oper *self, struct frame *frame, const struct cells *cells,
                      const uint16_t *rows)
{
    const struct stage *stage = ((struct shuffle *)self)->stage;
    struct task *task = frame->task;
    struct buffer *out = &task->bytes;
    for (uint32_t row = 0; row < cells->rows; row++) {
        size_t at = record_begin(out);
        append_keys(stage, cells, row, out);
        /* Stability needs no help, but this lets the ranges divide a run of equal keys. */
        if (stage->limit == NO_LIMIT)
            buffer_append(out, &(uint32_t){__builtin_bswap32((uint32_t)task->index)}, 4);
        record_end_key(out, at, false);
        origin_append(out, frame_origin(frame, rows[row]));
        cells_encode(cells, row, stage->keys.count, out);
        record_end(out, at);
    }
    return task_seal_sorted(task, 2 * task_block_bytes(task));
}

static int gather_rows(struct oper *self, struct frame *frame, struct selection rows)
{
    const struct shuffle *sort = (struct shuffle *)self;
    return frame_gather(frame, rows,
                        &(struct gather){&sort->inputs, sort->stage->keys.count, stage_rows, self});
}

/* Cuts the task's rows down to the limit, and learns the key to beat. */
static int cut(const struct stage *stage, struct task *task, struct top *top)
{
    struct text last = {0};
    if (records_sort(&task->bytes, stage->limit, &last, &task->error) < 0)
        return error_status(&task->error);
    top->worst.size = 0;
    if (top->staged >= stage->limit)
        buffer_append_text(&top->worst, last);
    top->staged = MIN(top->staged, stage->limit);
    return buffer_check(&top->worst, &task->error);
}

static bool may_be_wanted(const struct stage *stage, struct top *top, const struct cells *cells,
                          uint32_t row)
{
    struct value first = cells->values[row];
    if (!top->worst.size)
        return true;
    if (first.type == VALUE_DECIMAL && top->worst_number.type == VALUE_DECIMAL &&
        order_compare(first, top->worst_number) == (stage->descending[0] ? -1 : 1))
        return false;
    top->key.size = 0;
    append_keys(stage, cells, row, &top->key);
    if (text_compare(buffer_text(&top->key), buffer_text(&top->worst)) < 0)
        return true;
    /* Whatever is worse than a loser loses too, and numbers are cheaper to compare than keys. */
    top->worst_number = first;
    return false;
}

static int stage_contenders(struct oper *self, struct frame *frame, const struct cells *keys,
                            const uint16_t *rows)
{
    const struct stage *stage = ((struct shuffle *)self)->stage;
    struct task *task = frame->task;
    struct top *top = task->state;
    uint16_t contenders[BATCH_ROWS];
    uint32_t count = 0;
    for (uint32_t row = 0; row < keys->rows; row++)
        if (may_be_wanted(stage, top, keys, row))
            contenders[count++] = rows[row];
    const struct spill_block *sealed = task->blocks.first ? task->blocks.last : NULL;
    int status = gather_rows(self, frame, (struct selection){contenders, count});
    top->staged = task->blocks.first && task->blocks.last != sealed ? 0 : top->staged + count;
    if (status == 0 && top->staged / 2 >= MAX(stage->limit, LEAST_BETWEEN_CUTS))
        status = cut(stage, task, top);
    return status ? status : buffer_check(&top->key, &task->error);
}

static int push(struct oper *self, struct frame *frame)
{
    const struct stage *stage = ((struct shuffle *)self)->stage;
    if (stage->limit == NO_LIMIT)
        return gather_rows(self, frame, frame_selection(frame));
    if (!task_state(frame->task, sizeof(struct top)))
        return -ENOMEM;
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){&stage->keys, stage->keys.count, stage_contenders, self});
}

static int finish(struct oper *self, struct task *task)
{
    if (task->state && cut(((struct shuffle *)self)->stage, task, task->state) < 0)
        return error_status(&task->error);
    return task_seal_sorted(task, 0);
}

static void discard(struct task *task)
{
    struct top *top = task->state;
    buffer_free(&top->worst);
    buffer_free(&top->key);
}

static int restore(struct oper *self, struct task *task, int32_t file_shift)
{
    SCOPED_BUFFER kept = task->bytes;
    struct buffer *out = &task->bytes;
    *out = (struct buffer){0};
    for (const char *record = kept.data; record < kept.data + kept.size;
         record += record_size(record)) {
        const char *rest = record_payload(record).data;
        struct origin origin = origin_decode(&rest);
        size_t at = record_begin(out);
        buffer_append_text(out, record_key(record));
        record_end_key(out, at, false);
        origin_append(out, (struct origin){origin.file + (uint32_t)file_shift, origin.offset});
        buffer_append_text(out, text_between(rest, record + record_size(record)));
        record_end(out, at);
    }
    return task_seal_records(task);
}

static void keep_first(void *owner, struct merge *merge, struct buffer *out)
{
    if (merge->task->rows++ < ((struct shuffle *)owner)->stage->limit) {
        buffer_append(out, merge->record, record_size(merge->record));
        merge_next(merge);
    } else {
        merge->record = NULL;
    }
}

struct oper *sort_new(struct context *context, const struct stage *stage)
{
    static const struct oper_ops ops = {.push = push,
                                        .finish = finish,
                                        .discard = discard,
                                        .commit = shuffle_commit,
                                        .drain = shuffle_drain_rows,
                                        .release = shuffle_release,
                                        .restore = restore};
    struct shuffle *sort = shuffle_new(context, stage, &ops, sizeof *sort);
    if (sort && stage->limit != NO_LIMIT)
        sort->sorter.fold = keep_first;
    return shuffle_ready(sort);
}
