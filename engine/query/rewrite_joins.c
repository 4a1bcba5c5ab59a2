/* Guesses how many rows each node gives, to choose each join's sides and its key filters. */
#include "engine/query/rewrite.h"

/* A side smaller than this is indexed whatever the other is. */
enum { FEW_ROWS = 1000 };

struct estimate {
    double rows;
    double share; /* of the rows that there would be with no filter */
};

static double share_passing(const struct expr *condition)
{
    double share = condition->op == OP_AND;
    switch (condition->op) {
    case OP_EQUAL:
        return 0.1;
    case OP_NOT_EQUAL:
    case OP_NOT:
        return 0.9;
    case OP_AND:
    case OP_OR:
        for (uint32_t i = 0; i < condition->args.count; i++) {
            double own = share_passing(condition->args.items[i]);
            share = condition->op == OP_AND ? share * own : share + own - share * own;
        }
        return share;
    default:
        return op_has(condition->op, IS_ORDERING) ? 0.4 : 0.2;
    }
}

static double filter_share(const struct plan *plan, const struct plan_node *filter)
{
    double share = 1;
    for (uint32_t i = 0; i < filter->keys.count; i++) {
        const struct expr *condition = filter->keys.items[i];
        const struct slot *slot =
            condition->op == OP_SLOT ? plan_slot(plan, condition->slot) : NULL;
        if (!slot || !slot->filter)
            share *= share_passing(condition);
        else if (slot->filter == filter)
            share *= share_passing(slot->definition);
    }
    return share;
}

static struct estimate estimate(const struct plan *plan, const struct plan_node *node)
{
    if (node->kind == PLAN_SCAN)
        return (struct estimate){node->table->rows, 1};
    struct estimate input = estimate(plan, node->input);
    if (node->kind == PLAN_UNION)
        return (struct estimate){input.rows + estimate(plan, node->side).rows, 1};
    if (node->only_tests && !node->keeps_unmatched) {
        double share = estimate(plan, node->side).share;
        return (struct estimate){input.rows * share, MAX(input.share * share, 1e-9)};
    }
    if (node->kind == PLAN_JOIN && !node->only_tests) {
        /* Mostly each row of the larger table has one match in the smaller. */
        struct estimate side = estimate(plan, node->side);
        double whole = MAX(input.rows / input.share, side.rows / side.share);
        double share = MAX(input.share * (node->keeps_unmatched ? 1 : side.share), 1e-9);
        return (struct estimate){whole * share, share};
    }
    double share = node->kind == PLAN_FILTER       ? MAX(filter_share(plan, node), 1e-9)
                   : node->kind == PLAN_KEY_FILTER ? node->share
                                                   : 1;
    double rows = input.rows * share;
    if (node->kind == PLAN_GROUP || node->kind == PLAN_LIMIT_BY)
        rows = node->keys.count ? rows / 4 : 1;
    else if (node->limit != NO_LIMIT && (double)node->limit < rows)
        rows *= share = MAX((double)node->limit / rows, 1e-9);
    return (struct estimate){rows, MAX(input.share * share, 1e-9)};
}

bool join_prefers_input(const struct plan *plan, const struct plan_node *join)
{
    double side = estimate(plan, join->side).rows;
    return side > FEW_ROWS && side > 1.5 * estimate(plan, join->input).rows;
}

/* If each of `keys` is one of `from`, gives the expressions in the same places of `to`. */
static bool translate(struct plan *plan, const struct expr_list *keys, const struct expr_list *from,
                      const struct expr_list *to, struct expr_list *out)
{
    *out = (struct expr_list){0};
    for (uint32_t i = 0; i < keys->count; i++) {
        uint32_t place = 0;
        while (place < to->count && from->items[place] != keys->items[i])
            place++;
        if (place == to->count)
            return false;
        expr_list_add(out, to->items[place], &plan->arena);
    }
    return !plan->arena.failed;
}

static struct slot_span keys_span(struct plan *plan, const struct expr_list *keys,
                                  uint32_t end_slot)
{
    struct slot_span all = {UINT32_MAX, 0};
    for (uint32_t i = 0; i < keys->count; i++) {
        struct slot_span own = expr_span(plan, keys->items[i], end_slot);
        all = (struct slot_span){MIN(all.low, own.low), MAX(all.high, own.high)};
    }
    return all;
}

/* `place` is the lowest so far at which the filter would spare some node work, or NULL. */
static void push_keys(struct plan *plan, const struct plan_node *join, struct expr_list keys,
                      struct plan_node **link, struct plan_node **place)
{
    for (struct expr_list other;;) {
        struct plan_node *node = *link;
        if (node->kind == PLAN_GROUP &&
            translate(plan, &keys, &node->outputs, &node->keys, &other)) {
            keys = other;
            place = link = &node->input;
            continue;
        }
        if (!(link = node_pass_filter(node, keys_span(plan, &keys, node->end_slot))))
            break;
        /* Rows that a join matches have the same keys on both of its sides. */
        bool is_input = link == &node->input;
        struct plan_node **across = is_input ? &node->side : &node->input;
        if (node->kind == PLAN_JOIN &&
            translate(plan, &keys, is_input ? &node->keys : &node->side_keys,
                      is_input ? &node->side_keys : &node->keys, &other))
            push_keys(plan, join, other, across, across);
        place = node->kind == PLAN_FILTER || node->kind == PLAN_KEY_FILTER ? place : link;
    }
    struct plan_node *filter =
        place ? plan_insert_node(plan, place, PLAN_KEY_FILTER, join->text) : NULL;
    if (filter) {
        filter->keys = keys;
        filter->join = join;
        filter->share = join->share;
        plan->has_moved_filters = true;
    }
}

static void add_key_filters(struct plan *plan, struct plan_node *node)
{
    for (; node; node = node->input) {
        if (!node->side)
            continue;
        struct join_input built = join_input(node, true), probing = join_input(node, false);
        /* The filters of later joins count, so a filter on a small table reaches through a chain.
         */
        node->share = estimate(plan, built.node).share;
        if (node->kind == PLAN_JOIN && !node->keeps_unmatched && !node->skips_bad &&
            node->share < 0.5)
            push_keys(plan, node, *probing.keys, node->builds_input ? &node->side : &node->input,
                      NULL);
        add_key_filters(plan, node->side);
    }
}

void plan_add_key_filters(struct plan *plan)
{
    add_key_filters(plan, plan->root);
}
