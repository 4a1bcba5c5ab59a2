/*
 * The passes of plan_prepare(). None changes a result, though one may spare a query an error from a
 * row that does not decide the result. An error that one may have caused is RETRY_AS_WRITTEN.
 * Running out of memory sets plan->arena.failed.
 */
#pragma once

#include "engine/query/plan.h"

/* Puts a new node above the one at `*link`, in its place. NULL if memory runs out. */
struct plan_node *plan_insert_node(struct plan *plan, struct plan_node **link, enum plan_kind kind,
                                   const char *text);

/* The lowest and highest slot that something needs of a node's rows. */
struct slot_span {
    uint32_t low, high;
};
/* Slots computed from `end_slot` on count as those that they are computed from. */
struct slot_span expr_span(struct plan *plan, const struct expr *expr, uint32_t end_slot);
/* Where a row filter on those slots may go instead of above `node`, or NULL. */
struct plan_node **node_pass_filter(struct plan_node *node, struct slot_span span);

/* rewrite_filters.c: copies each condition as far down the tree as it can go. */
void plan_push_filters(struct plan *plan);
/* rewrite_order.c: drops each order that nobody sees, and limits those of which little is seen. */
void plan_rewrite_order(struct plan *plan, unsigned goal);
/* rewrite_joins.c: whether a join had better index its input; and the key filters. */
bool join_prefers_input(const struct plan *plan, const struct plan_node *join);
void plan_add_key_filters(struct plan *plan);
/* liveness.c: sets what each node carries. With `is_final`, also its number and its columns. */
void plan_find_live_slots(struct plan *plan, const struct expr_list *wanted, bool is_final);
/* share.c: makes equal expressions one, and gives a memo to each that is used more than once. */
void plan_share_exprs(struct plan *plan, bool wants_columns);
