/* Keeps the rows for which every condition is true. */
#include "engine/exec/operators/operators.h"
#include "engine/expr/eval.h"

#include <stdlib.h>

struct filter {
    struct oper base;
    const struct expr_list *conditions;
};

/* Drops the rows that `truths` rule out. A failed row stays, since a later condition may drop it.
 */
static void narrow(struct frame *frame, const struct value *truths, struct value **failures)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < frame->count; i++) {
        uint16_t row = frame->rows[i];
        if (UNLIKELY(truths[i].type == VALUE_FAILED)) {
            if (!*failures)
                *failures = ARENA_NEW(&frame->arena, struct value, frame->batch->count);
            if (*failures && (*failures)[row].type != VALUE_FAILED)
                (*failures)[row] = truths[i];
        }
        frame->rows[kept] = row;
        kept += (truths[i].type != VALUE_MISSING) & (truths[i].units != 0);
    }
    frame->count = kept;
}

static void raise_failures(struct frame *frame, const struct value *failures)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < frame->count; i++) {
        uint16_t row = frame->rows[i];
        if (failures[row].type != VALUE_FAILED)
            frame->rows[kept++] = row;
        else if (task_fault(frame->task, frame_origin(frame, row), value_bytes(failures[row])))
            break;
    }
    frame->count = kept;
}

static int push(struct oper *self, struct frame *frame)
{
    const struct expr_list *conditions = ((struct filter *)self)->conditions;
    struct value truths[BATCH_ROWS], *failures = NULL;
    for (uint32_t i = 0; i < conditions->count && frame->count; i++) {

        eval_condition(&(struct eval){frame, &frame->arena}, conditions->items[i],
                       frame_selection(frame), truths);
        narrow(frame, truths, &failures);
    }
    if (failures)
        raise_failures(frame, failures);
    return frame->count ? self->next->ops->push(self->next, frame) : 0;
}

void oper_free(struct oper *self)
{
    free(self);
}

struct oper *filter_new(const struct stage *stage)
{
    static const struct oper_ops ops = {.push = push, .release = oper_free};
    struct filter *filter = malloc(sizeof *filter);
    if (filter)
        *filter = (struct filter){{.ops = &ops}, &stage->keys};
    return (struct oper *)filter;
}
