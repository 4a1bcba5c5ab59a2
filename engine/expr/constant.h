/* Expressions that name no column. */
#pragma once

#include "engine/expr/eval.h"

/* Of a tree that needs no binding. The frame has no batch, and its arena holds the value. */
static inline struct value constant_eval(struct frame *frame, const struct expr *expr)
{
    return vector_cell(eval(&(struct eval){frame, &frame->arena}, expr, selection_of_all(1)), 0);
}

/* Frees what such a frame and its evaluator hold. */
void constant_frame_free(struct frame *frame);

/* Parses and computes an expression, and returns how it prints. NULL on failure. */
const char *constant_compute(const char *expression, struct text parameters,
                             const struct zone *zone, struct arena *arena, struct error *err);
