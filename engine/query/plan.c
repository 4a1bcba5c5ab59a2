/* Binds a query, step by step. */
#include "engine/query/planner.h"
#include "engine/values/dialect.h"

static void replace_scope(struct planner *planner, struct scope *scope)
{
    scope_free(planner->binder.scope);
    *planner->binder.scope = *scope;
    *scope = (struct scope){0};
}

static void plan_cols(struct planner *planner, const struct step *step)
{
    SCOPED_SCOPE chosen = {0};
    for (const struct item *item = step->items; item && planner_check(planner) == 0;
         item = item->next) {
        bool is_named_text =
            item->name && item->expr->op == OP_LITERAL && item->expr->value.type == VALUE_STRING;
        struct expr *expr = (is_named_text ? bind_expr : bind_item)(&planner->binder, item->expr);
        const char *name = planner_name_of(planner, planner->binder.scope, item);
        planner_add_column(planner, &chosen, name, planner_define(planner, step, name, expr));
    }
    replace_scope(planner, &chosen);
}

static void set_column(struct planner *planner, const char *name, struct expr *reference)
{
    struct scope *scope = planner->binder.scope;
    int place = names_find(&scope->names, text_of(name));
    if (place < 0)
        planner_add_column(planner, scope, name, reference);
    else if (reference)
        *scope_at(scope, (uint32_t)place) = (struct scope_column){reference, false};
}

static void plan_set(struct planner *planner, const struct step *step)
{
    for (const struct item *item = step->items; item && planner_check(planner) == 0;
         item = item->next)
        set_column(
            planner, item->name,
            planner_define(planner, step, item->name, bind_expr(&planner->binder, item->expr)));
}

static void plan_drop(struct planner *planner, const struct step *step)
{
    struct scope *scope = planner->binder.scope;
    for (const struct item *item = step->items; item; item = item->next) {
        const struct expr *expr = item->expr;
        const char *name =
            expr->op == OP_NAME ? expr->name : arena_copy(&planner->plan->arena, expr->source);
        int place = name ? scope_find(scope, name, planner->binder.err) : -1;
        if (place < 0)
            return;
        scope_at(scope, (uint32_t)place)->expr = NULL;
    }
    SCOPED_SCOPE kept = {0};
    bool any_shown = false;
    for (uint32_t place = 0; place < scope_count(scope) && planner_check(planner) == 0; place++) {
        struct scope_column column = *scope_at(scope, place);
        if (column.expr)
            scope_add(&kept, names_at(&scope->names, place), column, planner->binder.err);
        any_shown |= column.expr && !column.hidden;
    }
    if (!any_shown)
        error_record(planner->binder.err, EINVAL, "%s leaves no column", step->text);
    replace_scope(planner, &kept);
}

static void plan_sort(struct planner *planner, const struct step *step)
{
    struct arena *arena = &planner->plan->arena;
    struct stage *stage = planner_add_stage(planner, STAGE_SORT, step->text);
    if (!stage)
        return;
    planner_bind_keys(planner, step->items, stage);
    stage->descending = ARENA_NEW(arena, bool, stage->keys.count);
    const struct item *item = step->items;
    for (uint32_t i = 0; i < stage->keys.count && planner_check(planner) == 0;
         i++, item = item->next) {
        if (stage->keys.items[i]->op == OP_LITERAL)
            error_record(planner->binder.err, EINVAL, "%s sorts by a constant; name a column",
                         step->text);
        stage->keys.items[i] = expr_wrap(arena, OP_AS_ORDERED, stage->keys.items[i]);
        stage->descending[i] = item->descending;
    }
}

static void add_shown(const struct scope *scope, struct expr_list *list, struct arena *arena)
{
    for (uint32_t place = 0; place < scope_count(scope); place++)
        if (!scope_at(scope, place)->hidden)
            expr_list_add(list, scope_at(scope, place)->expr, arena);
}

/* head: and distinct: */
static void plan_pick(struct planner *planner, const struct step *step)
{
    struct stage *before = planner->plan->last;
    bool is_plain_head = step->kind == STEP_HEAD && !step->items;
    if (is_plain_head && before && before->kind == STAGE_SORT)
        before->limit = step->limit;
    struct stage *stage =
        planner_add_stage(planner, is_plain_head ? STAGE_HEAD : STAGE_PICK, step->text);
    if (!stage)
        return;
    stage->limit = step->kind == STEP_HEAD ? step->limit : 1;
    planner_bind_keys(planner, step->items, stage);
    if (step->kind == STEP_DISTINCT && !step->items)
        add_shown(planner->binder.scope, &stage->keys, &planner->plan->arena);
}

static void plan_explode(struct planner *planner, const struct step *step)
{
    struct stage *stage = planner_add_stage(planner, STAGE_EXPLODE, step->text);
    if (!stage)
        return;
    planner_bind_keys(planner, step->items, stage);
    const char *name = planner_name_of(planner, planner->binder.scope, step->items);
    if (name && planner_check(planner) == 0)
        set_column(planner, name,
                   plan_add_slot(planner->plan, name, stage->keys.items[0]->dialect, NULL));
    stage->end_slot = plan_slot_count(planner->plan);
}

/* Returns the last step that it used. */
static const struct step *plan_step(struct planner *planner, const struct step *step)
{
    const struct step *agg = step->next && step->next->kind == STEP_AGG ? step->next : NULL;
    switch (step->kind) {
    case STEP_WHERE:
        planner_add_filter(planner, bind_expr(&planner->binder, step->items->expr), step->text);
        break;
    case STEP_COLS:
        plan_cols(planner, step);
        break;
    case STEP_SET:
        plan_set(planner, step);
        break;
    case STEP_DROP:
        plan_drop(planner, step);
        break;
    case STEP_BY:
        plan_group(planner, step, agg);
        return agg ? agg : step;
    case STEP_AGG:
        plan_group(planner, NULL, step);
        break;
    case STEP_SORT:
        plan_sort(planner, step);
        break;
    case STEP_HEAD:
    case STEP_DISTINCT:
        plan_pick(planner, step);
        break;
    case STEP_JOIN:
    case STEP_LEFTJOIN:
        plan_join(planner, step);
        break;
    case STEP_EXPLODE:
        plan_explode(planner, step);
        break;
    }
    return step;
}

static void name_result(struct plan *plan)
{
    add_shown(plan->scope, &plan->columns, &plan->arena);
    const char **name = plan->names = ARENA_NEW(&plan->arena, const char *, plan->columns.count);
    for (uint32_t place = 0; !plan->arena.failed && place < scope_count(plan->scope); place++)
        if (!scope_at(plan->scope, place)->hidden)
            *name++ = names_at(&plan->scope->names, place);
}

int plan_bind(const struct query *query, const struct source_columns *columns,
              struct plan *const *sides, struct plan *plan, struct error *err)
{
    plan->scope = ARENA_NEW(&plan->arena, struct scope, 1);
    if (!plan->scope)
        return error_no_memory(err);
    struct planner planner = {.binder = {plan->scope, &plan->arena, err, NULL},
                              .plan = plan,
                              .sides = sides,
                              .skips_bad = query->read.skip_bad};
    plan->source_width = names_count(&columns->names);
    for (uint32_t place = 0; place < plan->source_width && planner_check(&planner) == 0; place++) {
        const char *name = names_at(&columns->names, place);
        struct expr *reference = plan_add_slot(
            plan, name, dialect_consensus((uint8_t)columns->dialects.data[place]), NULL);
        scope_add(plan->scope, name, (struct scope_column){reference, place >= columns->shown},
                  err);
    }
    for (const struct step *step = query->steps; step && planner_check(&planner) == 0;
         step = step->next)
        step = plan_step(&planner, step);
    if (planner_check(&planner) == 0)
        name_result(plan);
    return planner_check(&planner);
}

void plan_free(struct plan *plan)
{
    if (plan->scope)
        scope_free(plan->scope);
    buffer_free(&plan->slots);
    arena_free(&plan->arena);
    *plan = (struct plan){0};
}
