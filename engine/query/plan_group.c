/* Plans by: and agg:. */
#include "engine/query/planner.h"

static struct expr *bind_aggregate(struct binder *binder, const struct expr *call)
{
    struct planner *planner = (struct planner *)binder;
    struct arena *arena = &planner->plan->arena;
    struct expr *aggregate = expr_new(arena, call->op, call->source);
    if (aggregate && call->args.count) {
        struct binder inner = {planner->ungrouped, arena, binder->err, NULL};
        struct expr *arg = bind_item(&inner, call->args.items[0]);
        if (call->op == OP_MIN || call->op == OP_MAX)
            arg = expr_wrap(arena, OP_AS_EXTREME, arg);
        else if ((call->op >= OP_SUM && call->op <= OP_STDDEV) || call->op >= OP_MEDIAN)
            arg = expr_wrap(arena, OP_AS_NUMBER, arg);
        expr_list_add(&aggregate->args, arg, arena);
        aggregate->value = call->op == OP_MEDIAN ? value_decimal(5, 1) : call->value;
    }
    expr_list_add(&planner->plan->last->aggregates, aggregate, arena);
    if (planner_check(planner) < 0)
        return NULL;
    bool passes_text = call->op == OP_FIRST || call->op == OP_LAST;
    struct expr *reference =
        plan_add_slot(planner->plan, arena_copy(arena, call->source),
                      passes_text ? aggregate->args.items[0]->dialect : DIALECT_POINT, NULL);
    return planner_check(planner) < 0 ? NULL : reference;
}

static struct expr *bind_aggregated(struct planner *planner, const struct item *item)
{
    const struct expr *expr = item->expr;
    if (expr->op == OP_NAME && !strcmp(expr->name, "count"))
        expr = &(struct expr){.op = OP_COUNT, .source = item->expr->source};
    uint32_t before = planner->plan->last->aggregates.count;
    struct error failure = {0}, *err = planner->binder.err;
    planner->binder.err = &failure;
    struct expr *bound = bind_expr(&planner->binder, expr);
    planner->binder.err = err;
    if (!op_is_aggregate(expr->op) && before == planner->plan->last->aggregates.count &&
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
    struct stage *stage = planner_add_stage(planner, STAGE_GROUP, by ? by->text : agg->text);
    if (!stage)
        return;
    if (by && agg)
        planner_add_text(planner, stage, agg->text);
    planner_bind_keys(planner, by ? by->items : NULL, stage);
    SCOPED_SCOPE ungrouped = *planner->binder.scope;
    struct scope *grouped = planner->binder.scope;
    *grouped = (struct scope){0};
    for (const struct item *key = by ? by->items : NULL; key && planner_check(planner) == 0;
         key = key->next) {
        const char *name = planner_name_of(planner, &ungrouped, key);
        unsigned dialect = stage->keys.items[scope_count(grouped)]->dialect;
        planner_add_column(planner, grouped, name, plan_add_slot(plan, name, dialect, NULL));
    }
    struct expr_list results = {0};
    planner->ungrouped = &ungrouped;
    planner->binder.bind_aggregate = bind_aggregate;
    for (const struct item *item = items; item && planner_check(planner) == 0; item = item->next)
        expr_list_add(&results, bind_aggregated(planner, item), &plan->arena);
    planner->binder.bind_aggregate = NULL;
    planner->ungrouped = NULL;
    stage->end_slot = plan_slot_count(plan);
    for (uint32_t i = 0; i < results.count && planner_check(planner) == 0;
         i++, items = items->next) {
        const char *name = planner_name_of(planner, &ungrouped, items);
        name = items->expr->op == OP_NAME && !items->name ? "count" : name;
        planner_add_column(planner, grouped, name,
                           planner_define(planner, agg, name, results.items[i]));
    }
}
