/* Works back from the result to find the slots that are needed, so that no stage keeps others. */
#include "engine/query/plan.h"

static void use(struct plan *plan, const struct expr *expr)
{
    if (expr->op == OP_SLOT)
        plan_slot(plan, expr->slot)->uses++;
    for (uint32_t i = 0; i < expr->args.count; i++)
        use(plan, expr->args.items[i]);
}

static void use_all(struct plan *plan, const struct expr_list *exprs)
{
    for (uint32_t i = 0; i < exprs->count; i++)
        use(plan, exprs->items[i]);
}

static void use_definitions(struct plan *plan, uint32_t begin, uint32_t end)
{
    for (uint32_t slot = end; slot-- > begin;)
        if (plan_slot(plan, slot)->uses && plan_slot(plan, slot)->expr)
            use(plan, plan_slot(plan, slot)->expr);
}

static void list_carried(struct plan *plan, struct stage *stage)
{
    for (uint32_t slot = 0; slot < stage->first_slot; slot++) {
        struct expr *reference =
            plan_slot(plan, slot)->uses ? expr_new(&plan->arena, OP_SLOT, text_of("")) : NULL;
        if (reference) {
            reference->slot = slot;
            expr_list_add(&stage->carried, reference, &plan->arena);
        }
    }
}

/* Drops the other side's columns that nothing uses, and trims that side to the rest. */
static int trim_side(struct plan *plan, struct stage *stage, struct error *err)
{
    struct expr_list wanted = {0};
    for (uint32_t i = 0; i < stage->side_keys.count; i++)
        expr_list_add(&wanted, stage->side_keys.items[i], &plan->arena);
    for (uint32_t i = 0; i < stage->side_columns.count; i++)
        if (plan_slot(plan, stage->first_slot + i)->uses)
            expr_list_add(&wanted, stage->side_columns.items[i], &plan->arena);
    return plan_trim(stage->side, &wanted, err);
}

static int cost_of(const struct expr *expr)
{
    int cost = expr->regex ? 16 : expr->op == OP_EQUAL || expr->op == OP_LITERAL ? 0 : 1;
    for (uint32_t i = 0; i < expr->args.count; i++)
        cost += cost_of(expr->args.items[i]);
    return cost;
}

/* Cheap conditions go first, and equality, which tends to keep the fewest rows, before order. */
static void order_conditions(struct expr_list *conditions)
{
    for (uint32_t i = 1; i < conditions->count; i++) {
        struct expr *moved = conditions->items[i];
        int cost = cost_of(moved);
        uint32_t place = i;
        for (; place && cost_of(conditions->items[place - 1]) > cost; place--)
            conditions->items[place] = conditions->items[place - 1];
        conditions->items[place] = moved;
    }
}

int plan_trim(struct plan *plan, const struct expr_list *wanted, struct error *err)
{
    uint32_t end = plan_slot_count(plan);
    use_all(plan, wanted);
    for (struct stage *stage = plan->last; stage; stage = stage->previous) {
        use_definitions(plan, stage->end_slot, end);
        end = stage->first_slot;
        if (stage->kind == STAGE_JOIN || stage->kind == STAGE_SORT || stage->kind == STAGE_PICK)
            list_carried(plan, stage);
        if (stage->kind == STAGE_JOIN && trim_side(plan, stage, err) < 0)
            return error_status(err);
        if (stage->kind == STAGE_FILTER)
            order_conditions(&stage->keys);
        use_all(plan, &stage->keys);
        use_all(plan, &stage->aggregates);
    }
    use_definitions(plan, 0, end);
    return plan->arena.failed ? error_no_memory(err) : 0;
}
