/*
 * A condition that moves down meets rows that a join would have dropped, and must not fail on them.
 * So below it is a lenient filter, which computes it into a slot; and the filter where it was
 * written tests that slot, and raises what has failed.
 */
#include "engine/query/planner.h"
#include "engine/query/rewrite.h"

static int cost_of(const struct plan *plan, const struct expr *expr)
{
    if (expr->op == OP_SLOT && plan_slot(plan, expr->slot)->filter)
        return cost_of(plan, plan_slot(plan, expr->slot)->definition);
    int cost = expr->regex ? 16 : expr->op == OP_EQUAL || expr->op == OP_LITERAL ? 0 : 1;
    for (uint32_t i = 0; i < expr->args.count; i++)
        cost += cost_of(plan, expr->args.items[i]);
    return cost;
}

/* Cheap conditions go first, and equality, which tends to keep the fewest rows, before order. */
static void order_conditions(struct plan *plan, struct expr_list *conditions)
{
    for (uint32_t i = 1; i < conditions->count; i++) {
        struct expr *moved = conditions->items[i];
        int cost = cost_of(plan, moved);
        uint32_t place = i;
        for (; place && cost_of(plan, conditions->items[place - 1]) > cost; place--)
            conditions->items[place] = conditions->items[place - 1];
        conditions->items[place] = moved;
        plan->has_moved_filters |= place != i;
    }
}

/* A weaker condition that needs only the input at `link` of the node, or NULL. */
static struct expr *implied_by(struct plan *plan, struct expr *condition, struct plan_node *node,
                               struct plan_node **link)
{
    if (node_pass_filter(node, expr_span(plan, condition, node->end_slot)) == link)
        return condition;
    if (condition->op != OP_AND && condition->op != OP_OR)
        return NULL;
    struct expr *weaker = expr_new(&plan->arena, condition->op, condition->source);
    for (uint32_t i = 0; weaker && i < condition->args.count; i++) {
        struct expr *part = implied_by(plan, condition->args.items[i], node, link);
        if (!part && condition->op == OP_OR)
            return NULL;
        expr_list_add(&weaker->args, part, &plan->arena);
    }
    return weaker && weaker->args.count ? weaker : NULL;
}

static struct plan_node *lenient_filter_at(struct plan *plan, struct plan_node **link,
                                           const char *text)
{
    struct plan_node *filter =
        (*link)->is_lenient ? *link : plan_insert_node(plan, link, PLAN_FILTER, text);
    if (filter)
        filter->is_lenient = plan->has_moved_filters = true;
    return filter;
}

static void add_implied(struct plan *plan, struct expr *condition, struct plan_node *join,
                        const char *text);

/* The lowest place for the condition that is past more than filters, or else `place`. */
static struct plan_node **descend(struct plan *plan, struct expr *condition,
                                  struct plan_node **link, struct plan_node **place,
                                  const char *text)
{
    for (;;) {
        struct plan_node *node = *link;
        link = node_pass_filter(node, expr_span(plan, condition, node->end_slot));
        if (!link && node->side)
            add_implied(plan, condition, node, text);
        if (!link)
            return place;
        place = node->kind == PLAN_FILTER ? place : link;
    }
}

/* Of (a=1 && b=2) || (a=3 && b=4), a's side of a join can test a=1 || a=3. */
static void add_implied(struct plan *plan, struct expr *condition, struct plan_node *join,
                        const char *text)
{
    struct plan_node **links[] = {&join->input, &join->side};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        struct expr *weaker = implied_by(plan, condition, join, links[i]);
        struct plan_node *filter =
            weaker ? lenient_filter_at(plan, descend(plan, weaker, links[i], links[i], text), text)
                   : NULL;
        if (filter)
            expr_list_add(&filter->keys, weaker, &plan->arena);
    }
}

static void push_condition(struct plan *plan, struct plan_node *written, struct expr **condition)
{
    struct plan_node **place = descend(plan, *condition, &written->input, NULL, written->text);
    struct plan_node *filter = place ? lenient_filter_at(plan, place, written->text) : NULL;
    if (!filter)
        return;
    struct expr *reference =
        plan_add_slot(plan, arena_copy(&plan->arena, (*condition)->source), 0, *condition);
    if (!reference)
        return;
    plan_slot(plan, reference->slot)->filter = filter;
    expr_list_add(&filter->keys, reference, &plan->arena);
    *condition = reference;
}

static void push_all(struct plan *plan, struct plan_node *node)
{
    for (; node; node = node->input) {
        if (node->side)
            push_all(plan, node->side);
        for (uint32_t i = 0; node->kind == PLAN_FILTER && !node->is_lenient && i < node->keys.count;
             i++)
            push_condition(plan, node, &node->keys.items[i]);
        if (node->kind == PLAN_FILTER)
            order_conditions(plan, &node->keys);
    }
}

void plan_push_filters(struct plan *plan)
{
    push_all(plan, plan->root);
}
