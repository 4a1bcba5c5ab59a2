#include "engine/query/planner.h"

int planner_check(struct planner *planner)
{
    struct error *err = planner->binder.err;
    if (planner->plan->arena.failed || planner->plan->slots.failed)
        return error_no_memory(err);
    return err->code ? error_status(err) : 0;
}

struct expr *plan_add_slot(struct plan *plan, const char *name, unsigned dialect,
                           struct expr *definition)
{
    name = name ? arena_copy(&plan->arena, text_of(name)) : NULL;
    struct expr *reference = name ? expr_new(&plan->arena, OP_SLOT, text_of(name)) : NULL;
    if (!reference)
        return NULL;
    reference->name = name;
    reference->dialect = dialect;
    reference->slot = plan_slot_count(plan);
    buffer_append(&plan->slots, &(struct slot){definition, 0}, sizeof(struct slot));
    return plan->slots.failed ? NULL : reference;
}

int planner_add_column(struct planner *planner, struct scope *scope, const char *name,
                       struct expr *reference)
{
    return scope_add(scope, name, (struct scope_column){reference, false}, planner->binder.err);
}

struct stage *planner_add_stage(struct planner *planner, enum stage_kind kind, const char *text)
{
    struct plan *plan = planner->plan;
    struct stage *stage = arena_alloc(&plan->arena, sizeof *stage);
    if (!stage)
        return NULL;
    uint32_t slot = plan_slot_count(plan);
    *stage = (struct stage){.previous = plan->last,
                            .kind = kind,
                            .text = text,
                            .first_slot = slot,
                            .end_slot = slot,
                            .limit = NO_LIMIT};
    *(plan->last ? &plan->last->next : &plan->first) = stage;
    plan->last = stage;
    return stage;
}

void planner_add_text(struct planner *planner, struct stage *stage, const char *text)
{
    stage->text = arena_printf(&planner->plan->arena, "%s/%s", stage->text, text);
}

const char *planner_name_of(struct planner *planner, struct scope *scope, const struct item *item)
{
    const struct expr *expr = item->expr;
    struct arena *arena = &planner->plan->arena;
    int place = op_is_aggregate(expr->op) && !expr->args.count ? NAME_ABSENT
                                                               : scope_find_whole(scope, expr);
    if (item->name || place >= 0)
        return item->name ? item->name : names_at(&scope->names, (uint32_t)place);
    if (expr->op == OP_LITERAL || !expr->name)
        return arena_copy(arena, expr->source);
    if (!expr->args.count)
        return expr->name;
    const char *inner =
        planner_name_of(planner, scope, &(struct item){.expr = expr->args.items[0]});
    return inner ? arena_printf(arena, "%s_%s", expr->name, inner) : NULL;
}

static void add_conditions(struct stage *stage, struct expr *condition, struct arena *arena)
{
    if (condition && condition->op == OP_AND) {
        for (uint32_t i = 0; i < condition->args.count; i++)
            add_conditions(stage, condition->args.items[i], arena);
    } else {
        expr_list_add(&stage->keys, condition, arena);
    }
}

void planner_add_filter(struct planner *planner, struct expr *condition, const char *text)
{
    struct stage *stage = planner->plan->last;
    if (stage && stage->kind == STAGE_FILTER) {
        stage->first_slot = stage->end_slot = plan_slot_count(planner->plan);
        planner_add_text(planner, stage, text);
    } else {
        stage = planner_add_stage(planner, STAGE_FILTER, text);
    }
    if (stage)
        add_conditions(stage, condition, &planner->plan->arena);
}

/* Under read:bad=skip a bad value decides whether its row stays, even if nothing shows it. */
static void require_computable(struct planner *planner, struct expr *reference, const char *text)
{
    struct arena *arena = &planner->plan->arena;
    struct expr *absent = expr_wrap(arena, OP_MISSING, reference);
    struct expr *either = expr_wrap(arena, OP_OR, absent);
    if (either)
        expr_list_add(&either->args, expr_wrap(arena, OP_NOT, absent), arena);
    planner_add_filter(planner, either, text);
}

struct expr *planner_define(struct planner *planner, const struct step *step, const char *name,
                            struct expr *expr)
{
    if (!expr || expr->op == OP_SLOT)
        return expr;
    struct expr *reference = plan_add_slot(planner->plan, name, expr->dialect, expr);
    if (planner->skips_bad)
        require_computable(planner, reference, step->text);
    return reference;
}

void planner_bind_keys(struct planner *planner, const struct item *items, struct stage *stage)
{
    for (const struct item *item = items; item && planner_check(planner) == 0; item = item->next)
        expr_list_add(&stage->keys, bind_item(&planner->binder, item->expr), &planner->plan->arena);
}
