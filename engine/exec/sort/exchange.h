/* What the operators that end a pipeline share: their tasks make records, which a sorter collects.
 */
#pragma once

#include "engine/exec/core/frame.h"
#include "engine/exec/sort/sorter.h"

typedef int record_reader(struct sorted_source *source, struct merge *merge);

/* The start of each such operator. */
struct exchange {
    struct oper base;
    const struct plan_node *node;
    struct sorter sorter;
    struct sorted_source source; /* its owner is this */
    /* Each of these is given a range of the records, on a worker. */
    record_reader *make_records; /* for a node that has a round: makes sorted blocks of others */
    record_reader *make_rows;    /* pushes rows to the next pipeline */
    struct expr_list inputs;     /* the node's keys, then what else it needs of a row */
    uint32_t width;              /* of the rows that come out */
    bool has_origins;            /* unless its rows are groups, which come from no one place */
    struct arena arena;
};

/* Allocates an operator of `size` bytes, whose inputs are the node's keys and carried slots. */
struct exchange *exchange_new(struct context *context, const struct plan_node *node,
                              const struct oper_ops *ops, size_t size);
void exchange_add_inputs(struct exchange *exchange, struct expr_list *list,
                         const struct expr_list *more);
/* Returns the operator, or releases it and returns NULL if memory ran out while it was made. */
struct oper *exchange_ready(struct exchange *exchange);
/* Replaces the records with those that `make_records` makes of them. */
int exchange_run_round(struct exchange *exchange, const struct plan *plan, struct error *err);
/* Readies exchange->source to give the rows. With `whole`, it is one task. */
int exchange_open(struct exchange *exchange, bool whole, struct error *err);

/* These fit struct oper_ops. */
int exchange_commit(struct oper *self, struct task *task, struct error *err);
void exchange_release(struct oper *self);

/* A key that puts rows back in the order in which they reached the operator. */
enum { POSITION_BYTES = 8 };

static inline char *position_put(char *to, struct task *task)
{
    if (UNLIKELY(task->index >> (63 - POSITION_ROW_BITS) | task->rows >> POSITION_ROW_BITS))
        error_set(&task->error, E2BIG, "too many rows to keep in their order");
    return store_u64(to, __builtin_bswap64(task->index << POSITION_ROW_BITS | task->rows++));
}

/* Adds a record, given its position and then its payload in two parts, to task->bytes. */
int task_add_by_position(struct task *task, struct text first, struct text second);
