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
    struct plan_node *node = planner_add_node(planner, PLAN_SORT, step->text);
    if (!node)
        return;
    planner_bind_keys(planner, step->items, node);
    node->descending = ARENA_NEW(arena, bool, node->keys.count);
    const struct item *item = step->items;
    for (uint32_t i = 0; i < node->keys.count && planner_check(planner) == 0;
         i++, item = item->next) {
        if (node->keys.items[i]->op == OP_LITERAL)
            error_record(planner->binder.err, EINVAL, "%s sorts by a constant; name a column",
                         step->text);
        node->keys.items[i] = expr_wrap(arena, OP_AS_ORDERED, node->keys.items[i]);
        node->descending[i] = item->descending;
    }
}

static void add_shown(const struct scope *scope, struct expr_list *list, struct arena *arena)
{
    for (uint32_t place = 0; place < scope_count(scope); place++)
        if (!scope_at(scope, place)->hidden)
            expr_list_add(list, scope_at(scope, place)->expr, arena);
}

/* head: and distinct: */
static void plan_limit(struct planner *planner, const struct step *step)
{
    bool is_plain_head = step->kind == STEP_HEAD && !step->items;
    struct plan_node *node =
        planner_add_node(planner, is_plain_head ? PLAN_HEAD : PLAN_LIMIT_BY, step->text);
    if (!node)
        return;
    node->limit = step->kind == STEP_HEAD ? step->limit : 1;
    planner_bind_keys(planner, step->items, node);
    if (step->kind == STEP_DISTINCT && !step->items)
        add_shown(planner->binder.scope, &node->keys, &planner->plan->arena);
    planner_settle_keys(planner, &node->keys);
}

static void plan_explode(struct planner *planner, const struct step *step)
{
    struct plan_node *node = planner_add_node(planner, PLAN_EXPLODE, step->text);
    if (!node)
        return;
    planner_bind_keys(planner, step->items, node);
    const char *name = planner_name_of(planner, planner->binder.scope, step->items);
    if (name && planner_check(planner) == 0)
        set_column(planner, name,
                   planner_add_slot(planner, name, node->keys.items[0]->dialects, NULL));
    node->end_slot = plan_slot_count(planner->plan);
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
        plan_limit(planner, step);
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

void planner_bind(struct planner *planner, const struct plan_input *input)
{
    const struct source_columns *columns = input->columns;
    planner->next_side = input->sides;
    planner->table = (*planner->table_count)++;
    planner->skips_bad = input->query->read.skip_bad;
    struct plan_node *scan = planner_add_node(planner, PLAN_SCAN, input->query->source);
    if (!scan)
        return;
    scan->table = input;
    for (uint32_t place = 0; place < names_count(&columns->names) && planner_check(planner) == 0;
         place++) {
        const char *name = names_at(&columns->names, place);
        struct expr *reference = planner_add_slot(
            planner, name, BUFFER_ITEMS(&columns->dialects, uint16_t)[place], NULL);
        if (reference)
            reference->first_month = columns->first_month;
        scope_add(planner->binder.scope, name,
                  (struct scope_column){reference, place >= columns->shown}, planner->binder.err);
    }
    scan->end_slot = plan_slot_count(planner->plan);
    for (const struct step *step = input->query->steps; step && planner_check(planner) == 0;
         step = step->next)
        step = plan_step(planner, step);
    planner_sort_groups(planner);
}

static void name_result(struct plan *plan, const struct scope *scope)
{
    add_shown(scope, &plan->columns, &plan->arena);
    const char **name = plan->names = ARENA_NEW(&plan->arena, const char *, plan->columns.count);
    for (uint32_t place = 0; !plan->arena.failed && place < scope_count(scope); place++)
        if (!scope_at(scope, place)->hidden)
            *name++ = arena_copy(&plan->arena, text_of(names_at(&scope->names, place)));
}

int plan_bind(const struct plan_input *input, struct plan *plan, struct error *err)
{
    SCOPED_SCOPE scope = {0};
    struct planner planner = {
        .binder = {&scope, &plan->arena, err, NULL}, .plan = plan, .table_count = &(uint32_t){0}};
    planner_bind(&planner, input);
    plan->root = planner.last;
    if (planner_check(&planner) == 0)
        name_result(plan, &scope);
    return planner_check(&planner);
}

void plan_free(struct plan *plan)
{
    buffer_free(&plan->slots);
    buffer_free(&plan->nodes);
    arena_free(&plan->arena);
    *plan = (struct plan){0};
}
