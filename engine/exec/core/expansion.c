#include "engine/exec/core/expansion.h"

#include "engine/expr/eval.h"

static void load(struct batch *batch, uint32_t slot, struct selection rows, struct value *out,
                 struct arena *arena)
{
    const struct expansion *expansion = (struct expansion *)batch;
    if (slot >= expansion->first_slot) {
        uint32_t column = expansion->columns ? expansion->columns[slot - expansion->first_slot] : 0;
        for (uint32_t i = 0; i < rows.count; i++)
            out[i] = expansion->additions[rows.rows[i]][column];
        return;
    }
    /* Each old row is loaded once, however often it repeats. */
    uint16_t distinct[BATCH_ROWS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < rows.count; i++) {
        uint16_t row = expansion->parent_rows[rows.rows[i]];
        if (!count || distinct[count - 1] != row)
            distinct[count++] = row;
    }
    eval_slot(&(struct eval){expansion->parent, arena}, slot, (struct selection){distinct, count},
              out);
    for (uint32_t i = rows.count; i-- > 0 && count <= i + 1 && count > 0;) {
        count -= distinct[count - 1] != expansion->parent_rows[rows.rows[i]];
        out[i] = out[count - 1];
    }
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    const struct expansion *expansion = (struct expansion *)batch;
    return frame_origin(expansion->parent, expansion->parent_rows[row]);
}

struct expansion *expansion_begin(struct frame *parent, const struct stage *stage,
                                  struct oper *next)
{
    static const struct batch_ops ops = {.load = load, .origin = origin};
    struct expansion *expansion = arena_alloc(&parent->arena, sizeof *expansion);
    if (!expansion) {
        error_no_memory(&parent->task->error);
        return NULL;
    }
    expansion->batch = (struct batch){.ops = &ops};
    expansion->parent = parent;
    expansion->next = next;
    expansion->first_slot = stage->first_slot;
    expansion->columns = NULL;
    expansion->frame = (struct frame){
        .task = parent->task, .batch = &expansion->batch, .first_slot = stage->end_slot};
    return expansion;
}

int expansion_flush(struct expansion *expansion)
{
    int status = frame_push(&expansion->frame, expansion->next);
    expansion->batch.count = 0;
    return status;
}

int expansion_end(struct expansion *expansion, int status)
{
    if (status == 0)
        status = expansion_flush(expansion);
    arena_free(&expansion->frame.arena);
    return status;
}
