/* Plans by: and agg:. */
#include "engine/query/planner.h"

static struct expr *bind_aggregate(struct binder *binder, const struct expr *call)
{
    struct planner *planner = (struct planner *)binder;
    struct arena *arena = &planner->plan->arena;
    struct expr *aggregate = expr_new(arena, call->op, call->source);
    struct binder inner = {planner->ungrouped, arena, binder->err, NULL};
    for (uint32_t i = 0; aggregate && i < call->args.count && !binder->err->code; i++) {
        struct expr *arg = bind_item(&inner, call->args.items[i]);
        if (!op_has(call->op, TAKES_WHOLE))
            arg = expr_as_scalar(arena, arg);
        if (call->op == OP_MIN || call->op == OP_MAX)
            arg = expr_wrap(arena, OP_AS_EXTREME, arg);
        else if (call->op == OP_COUNT_DISTINCT && arg)
            arg = planner_as_key(planner, arg, arg->dialects);
        else if (op_has(call->op, TAKES_NUMBERS))
            arg = expr_wrap(arena, OP_AS_NUMBER, arg);
        expr_list_add(&aggregate->args, arg, arena);
        aggregate->value = call->op == OP_MEDIAN ? value_decimal(5, 1) : call->value;
    }
    expr_list_add(&planner->last->aggregates, aggregate, arena);
    if (planner_check(planner) < 0)
        return NULL;
    unsigned dialects = op_has(call->op, PASSES_TEXT) ? aggregate->args.items[0]->dialects : 0;
    struct expr *reference =
        planner_add_slot(planner, arena_copy(arena, call->source), dialects, NULL);
    expr_list_add(&planner->last->outputs, reference, arena);
    return planner_check(planner) < 0 ? NULL : reference;
}

static struct expr *bind_aggregated(struct planner *planner, const struct item *item)
{
    const struct expr *expr = item->expr;
    if (expr->op == OP_NAME && !strcmp(expr->name, "count"))
        expr = &(struct expr){.op = OP_COUNT, .source = item->expr->source};
    uint32_t before = planner->last->aggregates.count;
    struct error failure = {0}, *err = planner->binder.err;
    planner->binder.err = &failure;
    struct expr *bound = bind_expr(&planner->binder, expr);
    planner->binder.err = err;
    if (!op_has(expr->op, IS_AGGREGATE) && before == planner->last->aggregates.count &&
        (bound || expr->op == OP_NAME))
        error_record(err, EINVAL, "%s needs an aggregate in agg:, such as sum() or first()",
                     excerpt_of(expr->source).text);
    if (!bound)
        error_copy(err, &failure);
    return bound;
}

void plan_group(struct planner *planner, const struct step *by, const struct step *agg)
{
    struct plan *plan = planner->plan;
    struct expr count = {.op = OP_COUNT, .source = text_of("count"), .name = "count"};
    const struct item counting = {.expr = &count}, *items = agg ? agg->items : &counting;
    struct plan_node *node = planner_add_node(planner, PLAN_GROUP, by ? by->text : agg->text);
    if (!node)
        return;
    if (by && agg)
        planner_add_text(planner, node, agg->text);
    planner_bind_keys(planner, by ? by->items : NULL, node);
    planner_settle_keys(planner, &node->keys);
    SCOPED_SCOPE ungrouped = *planner->binder.scope;
    struct scope *grouped = planner->binder.scope;
    *grouped = (struct scope){0};
    for (const struct item *key = by ? by->items : NULL; key && planner_check(planner) == 0;
         key = key->next) {
        const char *name = planner_name_of(planner, &ungrouped, key);
        struct expr *reference =
            planner_add_slot(planner, name, node->keys.items[node->outputs.count]->dialects, NULL);
        expr_list_add(&node->outputs, reference, &plan->arena);
        planner_add_column(planner, grouped, name, reference);
    }
    struct expr_list results = {0};
    planner->ungrouped = &ungrouped;
    planner->binder.bind_aggregate = bind_aggregate;
    for (const struct item *item = items; item && planner_check(planner) == 0; item = item->next)
        expr_list_add(&results, bind_aggregated(planner, item), &plan->arena);
    planner->binder.bind_aggregate = NULL;
    planner->ungrouped = NULL;
    node->end_slot = plan_slot_count(plan);
    planner->unsorted = node;
    for (uint32_t i = 0; i < results.count && planner_check(planner) == 0;
         i++, items = items->next) {
        const char *name = planner_name_of(planner, &ungrouped, items);
        name = items->expr->op == OP_NAME && !items->name ? "count" : name;
        planner_add_column(planner, grouped, name,
                           planner_define(planner, agg, name, results.items[i]));
    }
}
