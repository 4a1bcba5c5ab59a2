/* Gives a row for each element of an array. A missing or empty array gives none. */
#include "engine/exec/core/expansion.h"
#include "engine/exec/operators/operators.h"
#include "engine/expr/eval.h"

#include <stdlib.h>

struct explode {
    struct oper base;
    const struct stage *stage;
};

static int add_elements(struct expansion *expansion, uint16_t row, struct nested_cursor *cursor,
                        struct value *elements)
{
    int status = 0;
    while (status == 0 &&
           nested_next(cursor, &expansion->parent->arena, NULL, &elements[expansion->batch.count]))
        status = expansion_add(expansion, row, &elements[expansion->batch.count]);
    return status;
}

static int push(struct oper *self, struct frame *frame)
{
    const struct stage *stage = ((struct explode *)self)->stage;
    const struct expr *expr = stage->keys.items[0];
    struct value arrays[BATCH_ROWS], elements[BATCH_ROWS];
    struct eval state = {frame, &frame->arena};
    struct expansion *expansion = expansion_begin(frame, stage, self->next);
    if (!expansion)
        return -ENOMEM;
    eval(&state, expr, frame_selection(frame), arrays);
    int status = 0;
    for (uint32_t i = 0; i < frame->count && status == 0; i++) {
        if (value_is_lone_element(arrays[i])) {
            elements[expansion->batch.count] = arrays[i];
            status = expansion_add(expansion, frame->rows[i], &elements[expansion->batch.count]);
            continue;
        }
        struct nested_cursor cursor = {0};
        struct value array = eval_need_nested(&state, expr, arrays[i], &cursor);
        if (value_is_usable(array) && cursor.is_object)
            array = eval_misread(&state, expr, array, READ_OTHER, "an array");
        if (value_is_usable(array))
            status = add_elements(expansion, frame->rows[i], &cursor, elements);
        else if (array.type == VALUE_FAILED && (status = expansion_flush(expansion)) == 0)
            status =
                task_fault(frame->task, frame_origin(frame, frame->rows[i]), value_bytes(array));
    }
    return expansion_end(expansion, status);
}

struct oper *explode_new(const struct stage *stage)
{
    static const struct oper_ops ops = {.push = push, .release = oper_free};
    struct explode *explode = malloc(sizeof *explode);
    if (explode)
        *explode = (struct explode){{.ops = &ops}, stage};
    return (struct oper *)explode;
}
