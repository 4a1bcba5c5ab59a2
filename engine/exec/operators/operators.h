/* The operator for each kind of node. Each returns NULL if memory runs out. */
#pragma once

#include "engine/exec/sort/exchange.h"

/* Drops the rows that do not pass. Returns the failures of those that stay, by row; or NULL. */
const struct value *filter_narrow(const struct plan_node *node, struct frame *frame);
struct oper *filter_new(const struct plan_node *node);
/* `join` is the operator of the node's join, or NULL, in which case all rows pass. */
struct oper *key_filter_new(const struct plan_node *node, const struct oper *join);
/* For an operator that needs only its node. */
struct node_oper {
    struct oper base;
    const struct plan_node *node;
};
struct oper *node_oper_new(const struct oper_ops *ops, const struct plan_node *node);
/* `place` tells apart the head: steps of one pipeline. */
struct oper *head_new(const struct plan_node *node, uint32_t place);
struct oper *explode_new(const struct plan_node *node);
struct oper *unpivot_new(const struct plan_node *node);
struct oper *fill_new(const struct plan_node *node);

/* These are each a struct exchange. */
struct oper *group_new(struct context *context, const struct plan_node *node);
struct oper *sort_new(struct context *context, const struct plan_node *node);
struct oper *limit_by_new(struct context *context, const struct plan_node *node);
struct oper *window_new(struct context *context, const struct plan *plan,
                        const struct plan_node *node);
/* These two tell their inputs apart by the pipeline's route. */
struct oper *union_new(struct context *context, const struct plan_node *node);
struct oper *asof_join_new(struct context *context, const struct plan *plan,
                           const struct plan_node *node);
/* A join takes its build side's rows first, and after one of the next two the other side's. */
struct oper *join_new(struct context *context, const struct plan *plan,
                      const struct plan_node *node);
/* Returns 1 if rows may now pass through. If the build side is too large, 0, and they end here. */
int join_index(struct oper *join, struct error *err);
void join_partition(struct oper *join); /* however small the build side is */
