/*
 * Plans set: and its windows. A window node has prev(), the ranks, running(), moving() and the
 * aggregates; the other functions are put in terms of those.
 */
#include "engine/query/planner.h"
#include "engine/query/rewrite.h"

static bool is_same_order(const struct expr *a, const struct expr *b)
{
    return a == b || (a && b && a->op == b->op &&
                      (a->op == OP_POSITION || a->args.items[0] == b->args.items[0]));
}

/* One node takes all the calls that go through the same rows, and need none of its own results. */
static bool suits(struct planner *planner, struct expr_list keys, const struct expr *call,
                  const struct expr *order, bool descending)
{
    const struct plan_node *node = planner->window;
    return node && node == planner->last && node->keys.items == keys.items &&
           is_same_order(node->rank, order) && node->descending[0] == descending &&
           expr_span(planner->plan, call, node->first_slot).high < node->first_slot;
}

struct expr *planner_add_window(struct planner *planner, struct expr_list keys, struct expr *call,
                                struct expr *order, bool descending)
{
    struct arena *arena = &planner->plan->arena;
    if (!call || planner_check(planner) < 0)
        return NULL;
    if (!suits(planner, keys, call, order, descending)) {
        bool *direction = ARENA_NEW(arena, bool, 1);
        if (!direction ||
            !(planner->window = planner_add_node(planner, PLAN_WINDOW, planner->step->text)))
            return NULL;
        *direction = descending;
        planner->window->keys = keys;
        planner->window->rank = order;
        planner->window->descending = direction;
    }
    struct expr *reference =
        planner_add_slot(planner, arena_copy(arena, call->source), call->dialects, NULL);
    expr_list_add(&planner->window->aggregates, call, arena);
    expr_list_add(&planner->window->outputs, reference, arena);
    return planner_check(planner) < 0 ? NULL : reference;
}

struct expr *planner_add_row_numbers(struct planner *planner, struct expr_list keys)
{
    struct arena *arena = &planner->plan->arena;
    struct expr *count = expr_new(arena, OP_COUNT, text_of("row()"));
    return planner_add_window(planner, keys, expr_wrap(arena, OP_RUNNING, count), NULL, false);
}

static struct expr *add_in_order(struct planner *planner, struct expr *call)
{
    return planner_add_window(planner, planner->over, call, NULL, false);
}

/* The sum of the rows that are their value's first, so that the values need not fit in memory. */
static struct expr *as_sum_of_firsts(struct planner *planner, const struct expr *distinct)
{
    struct arena *arena = &planner->plan->arena;
    struct expr *value = distinct->args.items[0];
    struct expr_list keys = {0};
    for (uint32_t i = 0; i <= planner->over.count; i++)
        expr_list_add(&keys, i < planner->over.count ? planner->over.items[i] : value, arena);
    struct expr *seen = planner_add_window(
        planner, keys, expr_wrap(arena, OP_RUNNING, expr_wrap(arena, OP_COUNT, value)), NULL,
        false);
    struct expr *is_first =
        expr_wrap(arena, OP_AS_NUMBER,
                  EXPR_CALL(arena, OP_EQUAL, seen, expr_literal(arena, value_integer(1))));
    if (is_first)
        is_first->value = value_bool(true);
    return expr_wrap(arena, OP_SUM, is_first);
}

static struct expr *bind_inner(struct planner *planner, const struct expr *call,
                               const struct expr *inner)
{
    if (!op_has(inner->op, IS_AGGREGATE)) {
        error_record(planner->binder.err, EINVAL, "%s needs an aggregate, as in %s(%s)",
                     excerpt_of(call->source).text, call->name, FUNCTIONS[call->op].usage);
        return NULL;
    }
    struct expr *bound = planner_bind_aggregate(planner, &planner->binder, inner);
    return bound && bound->op == OP_COUNT_DISTINCT && call->op != OP_MOVING
               ? as_sum_of_firsts(planner, bound)
               : bound;
}

/* A copy of the call whose first argument is this one. */
static struct expr *applied_to(struct arena *arena, const struct expr *call, enum op op,
                               struct expr *arg)
{
    struct expr *bound = expr_wrap(arena, op, arg);
    if (bound) {
        bound->source = call->source;
        bound->value = call->value.type ? call->value : value_integer(1);
    }
    return bound;
}

static struct expr *bind_sliding(struct planner *planner, const struct expr *call)
{
    struct arena *arena = &planner->plan->arena;
    struct expr *bound =
        applied_to(arena, call, call->op, bind_inner(planner, call, call->args.items[0]));
    if (bound && call->args.count == 2) {
        struct expr *time = expr_as_scalar(arena, bind_item(&planner->binder, call->args.items[1]));
        expr_list_add(&bound->args, expr_wrap(arena, OP_AS_TIME, time), arena);
    }
    return add_in_order(planner, bound);
}

/* A minus only turns the order round, so it serves for times and text too. */
static struct expr *bind_rank(struct planner *planner, const struct expr *call)
{
    struct arena *arena = &planner->plan->arena;
    const struct expr *key = call->args.items[0];
    bool descending = key->op == OP_NEGATE;
    struct expr *order = bind_item(&planner->binder, descending ? key->args.items[0] : key);
    return planner_add_window(planner, planner->over, expr_new(arena, call->op, call->source),
                              expr_wrap(arena, OP_AS_ORDERED, expr_as_scalar(arena, order)),
                              descending);
}

static struct expr *bind_window(struct binder *binder, const struct expr *call)
{
    struct planner *planner = (struct planner *)binder;
    struct arena *arena = binder->arena;
    switch (call->op) {
    case OP_PREV:
        return add_in_order(
            planner, applied_to(arena, call, OP_PREV, bind_item(binder, call->args.items[0])));
    case OP_NEXT:
        return planner_add_window(
            planner, planner->over,
            applied_to(arena, call, OP_PREV, bind_item(binder, call->args.items[0])),
            expr_new(arena, OP_POSITION, call->source), true);
    case OP_ROW:
        return planner_add_row_numbers(planner, planner->over);
    case OP_RANK:
    case OP_DENSE_RANK:
        return bind_rank(planner, call);
    case OP_CARRY:
        return add_in_order(
            planner, applied_to(arena, call, OP_RUNNING,
                                expr_wrap(arena, OP_LAST, bind_item(binder, call->args.items[0]))));
    case OP_RUNNING:
    case OP_MOVING:
        return bind_sliding(planner, call);
    default:
        return add_in_order(planner, bind_inner(planner, call, call));
    }
}

void plan_set(struct planner *planner, const struct step *over, const struct step *set)
{
    planner->over = (struct expr_list){0};
    planner->window = NULL;
    planner_bind_keys(planner, over ? over->items : NULL, &planner->over);
    planner_settle_keys(planner, &planner->over);
    if (planner_check(planner) < 0)
        return;
    planner->step = set;
    planner->binder.bind_aggregate = bind_window;
    for (const struct item *item = set->items; item && planner_check(planner) == 0;
         item = item->next)
        planner_set_column(
            planner, item->name,
            planner_define(planner, set, item->name, bind_expr(&planner->binder, item->expr)));
    planner->binder.bind_aggregate = NULL;
    if (over && !planner->window && planner_check(planner) == 0)
        error_record(planner->binder.err, EINVAL,
                     "%s does nothing, since %s looks at no other row, as prev(x) or sum(x) would",
                     over->text, set->text);
}
