/*
 * A batch whose rows each repeat a row of a frame and add columns to it, as a join or an explode:
 * makes. Nothing is copied: the old columns are still loaded from the frame, if ever.
 */
#pragma once

#include "engine/exec/core/frame.h"

struct expansion {
    struct batch batch;
    struct frame *parent;
    struct oper *next;
    uint32_t first_slot;
    const uint32_t *columns; /* each new slot's place in a row of additions; NULL for the first */
    uint16_t parent_rows[BATCH_ROWS];
    const struct value *additions[BATCH_ROWS];
    struct frame frame;
};

/* Lasts as long as the parent's batch. NULL, with the task's error set, if memory runs out. */
struct expansion *expansion_begin(struct frame *parent, const struct stage *stage,
                                  struct oper *next);
int expansion_flush(struct expansion *expansion);
/* Pushes the last rows unless `status` has ended the work, and returns the final status. */
int expansion_end(struct expansion *expansion, int status);

/* `additions` must last until the next flush. */
static inline int expansion_add(struct expansion *expansion, uint16_t parent_row,
                                const struct value *additions)
{
    expansion->parent_rows[expansion->batch.count] = parent_row;
    expansion->additions[expansion->batch.count++] = additions;
    return expansion->batch.count == BATCH_ROWS ? expansion_flush(expansion) : 0;
}
