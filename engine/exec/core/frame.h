/* Sends batches through a pipeline's operators, and hands an operator the values that it needs. */
#pragma once

#include "engine/exec/core/pipeline.h"

static inline struct frame frame_of(struct task *task, struct batch *batch, const uint32_t *columns)
{
    return (struct frame){
        .task = task, .evaluator = &task->evaluator, .batch = batch, .columns = columns};
}

static inline struct origin frame_origin(const struct frame *frame, uint16_t row)
{
    return frame->batch->ops->origin(frame->batch, row);
}

/* For the last operator: whether these are the rows of its node's other side. */
static inline bool frame_is_of_side(const struct frame *frame)
{
    return frame->task->pipeline->route.end == TO_BUILD;
}

/* Selects all of the frame's batch and pushes it to `to`. The frame may then be used again. */
int frame_push(struct frame *frame, struct oper *to);
/*
 * Pushes vectors to the first operator, as the source's batch. They must be in the frame's arena,
 * since operators rewind the task's. `origins` may be NULL.
 */
int frame_push_columns(struct frame *frame, const struct columns *columns,
                       const struct origin *origins);
int frame_push_columns_to(struct frame *frame, const struct columns *columns,
                          const struct origin *origins, struct oper *to);

/* What to evaluate for some rows of a frame, and who takes the values, a few rows at a time. */
struct gather {
    const struct expr_list *exprs;
    uint32_t checked; /* a failed value in one of the first so many is its row's fault */
    int (*take)(struct oper *self, struct frame *frame, const struct columns *columns,
                const uint16_t *rows);
    struct oper *self;
};

/* The vectors are in the task's scratch arena, and last for the call of `take`. */
int frame_gather(struct frame *frame, struct selection rows, const struct gather *gather);
/*
 * For a `take` that was given `known` and `rows`, and wants more of those at `places`: the next
 * `take` gets the known columns and then the new ones.
 */
int frame_gather_more(struct frame *frame, const struct columns *known, const uint16_t *rows,
                      struct selection places, const struct gather *gather);
/* Some of the rows. The items are NULL if memory runs out. */
struct columns columns_gather(const struct columns *columns, struct selection rows,
                              struct arena *arena);
/* Some of the columns, in the task's scratch arena. The items are NULL if memory runs out. */
struct columns columns_pick(const struct columns *columns, const uint32_t *places, uint32_t count,
                            struct task *task);

static inline struct columns columns_from(const struct columns *columns, uint32_t first,
                                          uint32_t count)
{
    return (struct columns){columns->items + first, count, columns->rows};
}
