/* Gives a row for each pair of a name and a value. */
#include "engine/exec/core/expansion.h"
#include "engine/exec/operators/operators.h"
#include "engine/vectors/rows.h"

static int take(struct oper *self, struct frame *frame, const struct columns *columns,
                const uint16_t *rows)
{
    char *to = arena_alloc(&frame->task->scratch, rows_total_bound(columns));
    struct expansion *expansion =
        expansion_begin(frame, ((struct node_oper *)self)->node, self->next);
    if (!expansion)
        return -ENOMEM;
    int status = to ? 0 : error_no_memory(&frame->task->error);
    for (uint32_t row = 0; row < columns->rows; row++) {
        for (uint32_t first = 0; first < columns->count && status == 0; first += 2) {
            struct columns pair = columns_from(columns, first, 2);
            expansion->packed[expansion->batch.count] = to;
            to = row_pack(to, &pair, row);
            status = expansion_keep(expansion, rows[row]);
        }
    }
    return expansion_end(expansion, status);
}

static int push(struct oper *self, struct frame *frame)
{
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){&((struct node_oper *)self)->node->keys, 0, take, self});
}

struct oper *unpivot_new(const struct plan_node *node)
{
    static const struct oper_ops ops = {.push = push, .release = oper_free};
    return node_oper_new(&ops, node);
}
