/* Keeps the rows for which every condition is true. */
#include "engine/exec/operators/operators.h"

/* A failed row stays, since a later condition may drop it. Its first failure is noted. */
static void narrow(struct frame *frame, const struct vector *truths, struct value **failures)
{
    uint8_t room[BATCH_ROWS + SLACK_BYTES];
    const uint8_t *stay =
        truths->cells ? memcpy(room, truths->truths, frame->count) : truths->truths;
    FOR_ODD_ROWS (i, truths, frame->count) {
        room[i] = 1;
        if (!*failures)
            *failures = ARENA_NEW(&frame->arena, struct value, frame->batch->count);
        if (*failures && (*failures)[frame->rows[i]].type != VALUE_FAILED)
            (*failures)[frame->rows[i]] = value_copy(truths->cells[i], &frame->arena);
    }
    frame->count = rows_keep(frame_selection(frame), stay, frame->rows);
}

static void raise_failures(struct frame *frame, const struct value *failures)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < frame->count; i++) {
        uint16_t row = frame->rows[i];
        if (failures[row].type != VALUE_FAILED)
            frame->rows[kept++] = row;
        else if (task_fault(frame->task, frame_origin(frame, row), failures[row]))
            break;
    }
    frame->count = kept;
}

const struct value *filter_narrow(const struct plan_node *node, struct frame *frame)
{
    struct arena *scratch = &frame->task->scratch, mark = *scratch;
    struct value *failures = NULL;
    for (uint32_t i = 0; i < node->keys.count && frame->count; i++) {
        narrow(frame,
               eval_condition(&(struct eval){frame, scratch}, node->keys.items[i],
                              frame_selection(frame)),
               &failures);
        arena_rewind(scratch, &mark);
    }
    return failures;
}

static int push(struct oper *self, struct frame *frame)
{
    const struct plan_node *node = ((struct node_oper *)self)->node;
    const struct value *failures = filter_narrow(node, frame);
    if (failures && !node->is_lenient)
        raise_failures(frame, failures);
    return frame->count ? self->next->ops->push(self->next, frame) : 0;
}

struct oper *filter_new(const struct plan_node *node)
{
    static const struct oper_ops ops = {.push = push, .release = oper_free};
    return node_oper_new(&ops, node);
}
