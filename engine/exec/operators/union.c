/* Collects the rows of both inputs as records that are already in order: by input, then position.
 */
#include "engine/exec/operators/operators.h"
#include "engine/vectors/rows.h"

enum { KEY_BYTES = 1 + POSITION_BYTES };

static int take(struct oper *self, struct frame *frame, const struct columns *columns,
                const uint16_t *rows)
{
    struct task *task = frame->task;
    char *to = buffer_reserve(
        &task->bytes, (size_t)columns->rows * (RECORD_HEADER_BYTES + KEY_BYTES + ORIGIN_BYTES) +
                          rows_total_bound(columns));
    if (!to)
        return error_no_memory(&task->error);
    for (uint32_t row = 0; row < columns->rows; row++) {
        char *record = to, *payload = record + RECORD_HEADER_BYTES + KEY_BYTES;
        record[RECORD_HEADER_BYTES] = (char)frame_is_of_side(frame);
        position_put(payload - POSITION_BYTES, task);
        to = row_pack(origin_put(payload, frame_origin(frame, rows[row])), columns, row);
        store_u32(store_u32(record, KEY_BYTES), (uint32_t)(to - payload));
    }
    buffer_commit(&task->bytes, to);
    return task->bytes.size < task_block_bytes(task) ? task_expect(task, task_block_bytes(task))
                                                     : task_seal_records(task);
}

/* As in a join, the other side's failures are raised under its own read:bad=. */
static int push(struct oper *self, struct frame *frame)
{
    const struct plan_node *node = ((struct exchange *)self)->node;
    return frame_gather(frame, frame_selection(frame),
                        frame_is_of_side(frame)
                            ? &(struct gather){&node->side_keys, node->side_keys.count, take, self}
                            : &(struct gather){&node->keys, 0, take, self});
}

static int finish(struct oper *self, struct task *task)
{
    return task->bytes.size ? task_seal_records(task) : 0;
}

struct oper *union_new(struct context *context, const struct plan_node *node)
{
    static const struct oper_ops ops = {
        .push = push, .finish = finish, .commit = exchange_commit, .release = exchange_release};
    struct exchange *self = exchange_new(context, node, &ops, sizeof *self);
    if (self)
        self->width = node->outputs.count;
    return exchange_ready(self);
}
