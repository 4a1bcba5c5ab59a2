/* Works down from the result, knowing of each node whether anything sees the order of its rows. */
#include "engine/query/planner.h"
#include "engine/query/rewrite.h"

/* Each key keeps so many ranks, to tell which rows can be among its best. */
enum { MOST_RANKED_ROWS = 32 };

struct orderer {
    struct plan *plan;
    bool keeps_order, may_swap;
};

static bool rewrite(const struct orderer *self, struct plan_node **link, bool is_seen);

static bool holds(const struct expr_list *list, const struct expr *expr)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (list->items[i] == expr)
            return true;
    return false;
}

/* A stable sort of sorted rows is one sort, by the keys of both. */
static void merge_sorts(struct plan *plan, struct plan_node *sort)
{
    const struct plan_node *inner = sort->input;
    uint32_t own = sort->keys.count;
    bool *descending = ARENA_NEW(&plan->arena, bool, own + inner->keys.count);
    if (!descending)
        return;
    memcpy(mempcpy(descending, sort->descending, own), inner->descending, inner->keys.count);
    for (uint32_t i = 0; i < inner->keys.count; i++)
        expr_list_add(&sort->keys, inner->keys.items[i], &plan->arena);
    sort->descending = descending;
    sort->reads_positions = inner->reads_positions;
    sort->input = inner->input;
}

/* sort: and then head:N,by= need to sort only the rows that may be among their key's best. */
static void rank_first(struct plan *plan, const struct plan_node *limit_by)
{
    struct plan_node *sort = limit_by->input;
    if (sort->kind != PLAN_SORT || limit_by->limit > MOST_RANKED_ROWS || !limit_by->limit ||
        sort->skips_bad || sort->keys.items[0]->op != OP_AS_ORDERED)
        return;
    struct plan_node *ranker = plan_insert_node(plan, &sort->input, PLAN_LIMIT_BY, limit_by->text);
    struct expr *unchecked =
        expr_wrap(&plan->arena, OP_AS_ORDERED, sort->keys.items[0]->args.items[0]);
    if (!ranker || !unchecked)
        return;
    ranker->first_slot = ranker->end_slot = sort->end_slot;
    ranker->keys = limit_by->keys;
    ranker->limit = limit_by->limit;
    ranker->descending = sort->descending;
    ranker->rank = sort->keys.items[0];
    /* The rank has seen all the values, and so has checked that they can be ordered. */
    unchecked->value = value_bool(true);
    sort->keys.items[0] = unchecked;
}

/* distinct: of which only the keys are used is a grouping. */
static void turn_to_group(struct plan *plan, struct plan_node *node)
{
    for (uint32_t i = 0; i < node->carried.count; i++)
        if (!holds(&node->keys, node->carried.items[i]))
            return;
    node->kind = PLAN_GROUP;
    node->limit = NO_LIMIT;
    for (uint32_t i = 0; i < node->keys.count; i++) {
        struct expr *key = node->keys.items[i];
        expr_list_add(&node->outputs, key->op == OP_SLOT ? key : plan_add_slot(plan, "", 0, NULL),
                      &plan->arena);
    }
}

static bool rewrite_group(const struct orderer *self, struct plan_node *group)
{
    bool is_seen = self->keeps_order && group->keys.count;
    for (uint32_t i = 0; i < group->aggregates.count; i++)
        is_seen |= op_has(group->aggregates.items[i]->op, SEES_ORDER);
    group->checks_spelling = rewrite(self, &group->input, is_seen);
    return group->keys.count;
}

static bool rewrite_sort(const struct orderer *self, struct plan_node **link, bool is_seen)
{
    struct plan_node *sort = *link;
    if (!is_seen && sort->limit == NO_LIMIT && (!sort->skips_bad || sort_leaves_no_ties(sort))) {
        *link = sort->input;
        rewrite(self, link, false);
        return true;
    }
    while (sort->input->kind == PLAN_SORT && !sort->reads_positions && !self->plan->arena.failed)
        merge_sorts(self->plan, sort);
    rewrite(self, &sort->input, !sort_leaves_no_ties(sort));
    return false;
}

static bool rewrite_window(const struct orderer *self, struct plan_node **link, bool is_seen)
{
    struct plan_node *window = *link;
    if (!window->aggregates.count) {
        *link = window->input;
        return rewrite(self, link, is_seen);
    }
    window->loses_order = !is_seen;
    for (uint32_t i = 0; i < window->aggregates.count; i++)
        is_seen |= op_has(window->aggregates.items[i]->op, SEES_ORDER);
    return rewrite(self, &window->input, is_seen) || window->loses_order;
}

/* Whether no two of the node's rows agree in all of `keys`. */
static bool is_unique_by(const struct plan_node *node, const struct expr_list *keys)
{
    while (node->kind == PLAN_FILTER || node->kind == PLAN_SORT || node->kind == PLAN_HEAD)
        node = node->input;
    bool is_unique = node->kind == PLAN_GROUP || (node->kind == PLAN_LIMIT_BY && node->limit == 1);
    for (uint32_t i = 0; is_unique && i < node->keys.count; i++)
        is_unique =
            holds(keys, (node->kind == PLAN_GROUP ? &node->outputs : &node->keys)->items[i]);
    return is_unique;
}

/* Returns whether the rows at `*link` now come in another order than the query says. */
static bool rewrite(const struct orderer *self, struct plan_node **link, bool is_seen)
{
    struct plan_node *node = *link;
    if (node->kind == PLAN_LIMIT_BY && !node->rank && node->limit == 1 && !is_seen)
        turn_to_group(self->plan, node);
    if (node->kind == PLAN_LIMIT_BY && !node->rank)
        rank_first(self->plan, node);
    if (node->kind == PLAN_HEAD && node->input->kind == PLAN_SORT)
        node->input->limit = node->limit;
    if (node->kind == PLAN_SCAN || self->plan->arena.failed)
        return false;
    if (node->kind == PLAN_GROUP)
        return rewrite_group(self, node);
    if (node->kind == PLAN_SORT)
        return rewrite_sort(self, link, is_seen);
    if (node->kind == PLAN_WINDOW)
        return rewrite_window(self, link, is_seen);
    bool is_changed = rewrite(self, &node->input, is_seen || NODE_TRAITS[node->kind].sees_order);
    if (!node->side)
        return is_changed;
    if (node->kind == PLAN_UNION)
        return rewrite(self, &node->side, is_seen) || is_changed;
    if (node->kind == PLAN_ASOF_JOIN || node->only_tests) {
        rewrite(self, &node->side, !node->only_tests);
        node->loses_order = !node->only_tests && !is_seen;
        return is_changed || node->loses_order;
    }
    node->expects_one_match = self->may_swap && is_seen && !node->keeps_unmatched_side &&
                              is_unique_by(node->side, &node->side_keys);
    is_changed |=
        rewrite(self, &node->side, is_seen && !node->expects_one_match) && !node->expects_one_match;
    node->builds_input = self->may_swap && !is_seen && !node->keeps_unmatched && !node->skips_bad &&
                         !node->side->skips_bad && join_prefers_input(self->plan, node);
    return is_changed || node->builds_input;
}

void plan_rewrite_order(struct plan *plan, unsigned goal)
{
    rewrite(&(struct orderer){plan, goal & KEEPS_ORDER, !(goal & AS_WRITTEN)}, &plan->root,
            goal & WANTS_ROWS);
}
