/* Gives a row for each element of an array. A missing or empty array gives none. */
#include "engine/exec/core/expansion.h"
#include "engine/exec/operators/operators.h"

static int add_elements(struct expansion *expansion, struct eval *state, const struct expr *expr,
                        struct value array, uint16_t row)
{
    struct frame *frame = state->frame;
    if (value_is_lone_element(array)) {
        expansion->elements[expansion->batch.count] = array;
        return expansion_keep(expansion, row);
    }
    struct nested_cursor cursor = {0};
    int status = 0;
    array = eval_need_nested(state, expr, array, &cursor);
    if (value_is_usable(array) && cursor.is_object)
        array = eval_misread(state, expr, array, READ_OTHER, "an array");
    if (array.type == VALUE_FAILED && (status = expansion_flush(expansion)) == 0)
        return task_fault(frame->task, frame_origin(frame, row), array);
    while (status == 0 && value_is_usable(array) &&
           nested_next(&cursor, state->arena, NULL, &expansion->elements[expansion->batch.count]))
        status = expansion_keep(expansion, row);
    return status;
}

static int push(struct oper *self, struct frame *frame)
{
    const struct plan_node *node = ((struct node_oper *)self)->node;
    const struct expr *expr = node->keys.items[0];
    struct arena mark = frame->task->scratch;
    struct eval state = {frame, &frame->arena};
    struct expansion *expansion = expansion_begin(frame, node, self->next);
    if (!expansion)
        return -ENOMEM;
    const struct vector *arrays = eval(&state, expr, frame_selection(frame));
    int status = 0;
    for (uint32_t i = 0; i < frame->count && status == 0; i++)
        status = add_elements(expansion, &state, expr, vector_cell(arrays, i), frame->rows[i]);
    status = expansion_end(expansion, status);
    arena_rewind(&frame->task->scratch, &mark);
    return status;
}

struct oper *explode_new(const struct plan_node *node)
{
    static const struct oper_ops ops = {.push = push, .release = oper_free};
    return node_oper_new(&ops, node);
}
