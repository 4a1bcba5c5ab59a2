/* Plans by: and agg:. */
#include "engine/query/planner.h"

static struct expr *as_argument(struct planner *planner, enum op op, uint32_t place,
                                struct expr *arg)
{
    struct arena *arena = &planner->plan->arena;
    if ((op == OP_ARG_MIN || op == OP_ARG_MAX) && place == 1)
        return expr_wrap(arena, OP_AS_ORDERED, expr_as_scalar(arena, arg));
    arg = op_has(op, TAKES_WHOLE) ? arg : expr_as_scalar(arena, arg);
    if (op == OP_MIN || op == OP_MAX)
        return expr_wrap(arena, OP_AS_EXTREME, arg);
    if (op == OP_COUNT_DISTINCT && arg)
        return planner_as_key(planner, arg, arg->dialects);
    if (op == OP_LIST && planner->step->zone && (arg = expr_wrap(arena, OP_AS_PRINTED, arg)))
        arg->zone = planner->step->zone;
    if (op_has(op, TAKES_NUMBERS) && (arg = expr_wrap(arena, OP_AS_NUMBER, arg)))
        arg->value = op == OP_SUM || op == OP_AVG ? value_bool(true) : value_missing();
    return arg;
}

struct expr *planner_bind_aggregate(struct planner *planner, struct binder *binder,
                                    const struct expr *call)
{
    struct arena *arena = &planner->plan->arena;
    struct expr *aggregate = expr_new(arena, call->op, call->source);
    for (uint32_t i = 0; aggregate && i < call->args.count && !binder->err->code; i++) {
        struct expr *arg = bind_item(binder, call->args.items[i]);
        expr_list_add(&aggregate->args, as_argument(planner, call->op, i, arg), arena);
        aggregate->value = call->op == OP_MEDIAN ? value_decimal(5, 1) : call->value;
    }
    if (planner_check(planner) < 0)
        return NULL;
    aggregate->dialects = op_has(call->op, PASSES_TEXT) ? aggregate->args.items[0]->dialects : 0;
    return aggregate;
}

static struct expr *bind_aggregate(struct binder *binder, const struct expr *call)
{
    struct planner *planner = (struct planner *)binder;
    struct arena *arena = &planner->plan->arena;
    struct binder inner = {planner->ungrouped, arena, binder->err, NULL, binder->read_zone};
    struct expr *aggregate = op_has(call->op, IS_WINDOW)
                                 ? bind_misplaced(binder, call)
                                 : planner_bind_aggregate(planner, &inner, call);
    if (!aggregate)
        return NULL;
    struct expr *reference =
        planner_add_slot(planner, arena_copy(arena, call->source), aggregate->dialects, NULL);
    expr_list_add(&planner->last->aggregates, aggregate, arena);
    expr_list_add(&planner->last->outputs, reference, arena);
    return planner_check(planner) < 0 ? NULL : reference;
}

/* Whether a bound expression has an aggregate or an earlier entry in it. */
static bool aggregates(const struct plan_node *group, const struct expr *expr)
{
    bool has_any = expr->op == OP_SLOT && expr->slot >= group->first_slot + group->keys.count;
    for (uint32_t i = 0; i < expr->args.count && !has_any; i++)
        has_any = aggregates(group, expr->args.items[i]);
    return has_any;
}

static struct expr *bind_aggregated(struct planner *planner, const struct expr *expr)
{
    struct error failure = {0}, *err = planner->binder.err;
    planner->binder.err = &failure;
    struct expr *bound = bind_expr(&planner->binder, expr);
    planner->binder.err = err;
    if (bound ? !aggregates(planner->last, bound) : expr->op == OP_NAME)
        error_record(err, EINVAL, "%s needs an aggregate in agg:, such as sum() or first()",
                     excerpt_of(expr->source).text);
    if (!bound)
        error_copy(err, &failure);
    return bound;
}

/* Returns its slot, if it is computed from the aggregates. */
static struct expr *add_entry(struct planner *planner, struct item item)
{
    struct expr count = {.op = OP_COUNT, .source = item.expr->source, .name = "count"};
    if (item.expr->op == OP_NAME && !strcmp(item.expr->name, "count"))
        item.expr = &count;
    struct expr *bound = bind_aggregated(planner, item.expr);
    const char *name = planner_name_of(planner, planner->ungrouped, &item);
    if (planner_check(planner) < 0)
        return NULL;
    struct expr *computed =
        bound->op == OP_SLOT ? NULL : planner_add_slot(planner, name, bound->dialects, bound);
    planner_add_column(planner, planner->binder.scope, name, computed ?: bound);
    return computed;
}

void plan_group(struct planner *planner, const struct step *by, const struct step *agg)
{
    struct plan *plan = planner->plan;
    struct expr count = {.op = OP_COUNT, .source = text_of("count"), .name = "count"};
    const struct item counting = {.expr = &count};
    struct plan_node *node = planner_add_node(planner, PLAN_GROUP, by ? by->text : agg->text);
    if (!node)
        return;
    if (by && agg)
        planner_add_text(planner, node, agg->text);
    planner_bind_keys(planner, by ? by->items : NULL, &node->keys);
    planner_settle_keys(planner, &node->keys);
    SCOPED_SCOPE grouped = {0};
    for (const struct item *each = by ? by->items : NULL; each && planner_check(planner) == 0;
         each = each->next) {
        struct item key = planner_settle_item(planner, each);
        const char *name = planner_name_of(planner, planner->binder.scope, &key);
        struct expr *reference =
            planner_add_slot(planner, name, node->keys.items[node->outputs.count]->dialects, NULL);
        expr_list_add(&node->outputs, reference, &plan->arena);
        planner_add_column(planner, &grouped, name, reference);
    }
    if (planner_check(planner) < 0)
        return;
    SCOPED_SCOPE ungrouped = *planner->binder.scope;
    *planner->binder.scope = (struct scope){0};
    planner_replace_scope(planner, &grouped);
    struct expr_list computed = {0};
    planner->step = agg ?: by;
    planner->ungrouped = &ungrouped;
    planner->binder.bind_aggregate = bind_aggregate;
    for (const struct item *item = agg ? agg->items : &counting;
         item && planner_check(planner) == 0; item = item->next)
        expr_list_add(&computed, add_entry(planner, planner_settle_item(planner, item)),
                      &plan->arena);
    planner->binder.bind_aggregate = NULL;
    planner->ungrouped = NULL;
    node->end_slot = plan_slot_count(plan);
    planner->unsorted = node;
    for (uint32_t i = 0; i < computed.count && planner_check(planner) == 0; i++)
        planner_require(planner, computed.items[i], planner->step->text);
}
