/* Binds a query, step by step. */
#include "engine/query/planner.h"

static void plan_cols(struct planner *planner, const struct step *step)
{
    SCOPED_SCOPE chosen = {0};
    for (const struct item *each = step->items; each && planner_check(planner) == 0;
         each = each->next) {
        struct item item = planner_settle_item(planner, each);
        bool is_named_text = item.name && expr_is_quoted(item.expr);
        struct expr *expr = (is_named_text ? bind_expr : bind_item)(&planner->binder, item.expr);
        const char *name = planner_name_of(planner, planner->binder.scope, &item);
        planner_add_column(planner, &chosen, name, planner_define(planner, step, name, expr));
    }
    planner_replace_scope(planner, &chosen);
}

static void plan_drop(struct planner *planner, const struct step *step)
{
    struct scope *scope = planner->binder.scope;
    for (const struct item *item = step->items; item; item = item->next) {
        int place = planner_find_column(planner, item->expr);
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
    planner_replace_scope(planner, &kept);
}

/* All at once, so that two columns can swap their names. */
static void plan_rename(struct planner *planner, const struct step *step)
{
    struct scope *scope = planner->binder.scope;
    struct error *err = planner->binder.err;
    const char **names = ARENA_NEW(&planner->plan->arena, const char *, scope_count(scope));
    for (const struct item *item = step->items; item && planner_check(planner) == 0;
         item = item->next) {
        int place = planner_find_column(planner, item->expr);
        if (place >= 0 && names[place])
            error_record(err, EINVAL, "%s renames a column twice; set: makes a copy", step->text);
        else if (place >= 0)
            names[place] = item->name;
    }
    SCOPED_SCOPE renamed = {0};
    for (uint32_t place = 0; place < scope_count(scope) && planner_check(planner) == 0; place++) {
        const char *name = names[place] ?: names_at(&scope->names, place);
        struct scope_column column = *scope_at(scope, place);
        column.hidden &= !names[place];
        if (names_find_exact(&renamed.names, text_of(name)) < 0)
            scope_add(&renamed, name, column, err);
        else if (!column.hidden)
            error_record(err, EINVAL, "%s gives two columns the name \"%s\"; drop: one first",
                         step->text, name);
    }
    planner_replace_scope(planner, &renamed);
}

static void plan_sort(struct planner *planner, const struct step *step)
{
    struct expr_list keys = {0};
    planner_bind_keys(planner, step->items, &keys);
    struct plan_node *node = planner_add_sort(planner, keys, step->text);
    const struct item *item = step->items;
    for (uint32_t i = 0; node && i < keys.count; i++, item = item->next) {
        if (keys.items[i]->op == OP_LITERAL)
            error_record(planner->binder.err, EINVAL, "%s sorts by a constant; name a column",
                         step->text);
        keys.items[i] = expr_wrap(&planner->plan->arena, OP_AS_ORDERED, keys.items[i]);
        node->descending[i] = item->descending;
    }
}

static void sort_by_number(struct planner *planner, struct expr *number, bool descending,
                           const char *text)
{
    struct expr_list keys = {0};
    expr_list_add(&keys, number, &planner->plan->arena);
    struct plan_node *sort = planner_add_sort(planner, keys, text);
    if (sort)
        sort->descending[0] = descending;
}

/* A row's hash must not depend on where tasks fall, so it goes by its origin or else its number. */
static struct expr *hash_rows(struct planner *planner)
{
    struct arena *arena = &planner->plan->arena;
    const struct plan_node *node = planner->last;
    while (node->kind == PLAN_FILTER)
        node = node->input;
    return node->kind == PLAN_SCAN && node->table->has_row_origins
               ? expr_new(arena, OP_ROW_HASH, text_of(""))
               : expr_wrap(arena, OP_ROW_HASH,
                           planner_add_row_numbers(planner, (struct expr_list){0}));
}

/* tail: and sample: take the first rows of another order, and put them back in theirs. */
static void plan_tail_or_sample(struct planner *planner, const struct step *step)
{
    struct expr *hash = step->kind == STEP_SAMPLE ? hash_rows(planner) : NULL;
    struct expr *position =
        planner_add_slot(planner, "", 0, expr_new(&planner->plan->arena, OP_POSITION, text_of("")));
    sort_by_number(planner, hash ?: position, !hash, step->text);
    planner->last->reads_positions = true;
    struct plan_node *head = planner_add_node(planner, PLAN_HEAD, step->text);
    if (head)
        head->limit = step->limit;
    sort_by_number(planner, position, false, step->text);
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
    planner_bind_keys(planner, step->items, &node->keys);
    if (step->kind == STEP_DISTINCT && !step->items)
        add_shown(planner->binder.scope, &node->keys, &planner->plan->arena);
    planner_settle_keys(planner, &node->keys);
}

static void plan_explode(struct planner *planner, const struct step *step)
{
    struct plan_node *node = planner_add_node(planner, PLAN_EXPLODE, step->text);
    if (!node)
        return;
    struct expr *array = bind_item(&planner->binder, step->items->expr);
    const char *name = planner_name_of(planner, planner->binder.scope, step->items);
    expr_list_add(&node->keys, array, &planner->plan->arena);
    if (planner_check(planner) < 0)
        return;
    struct expr *element = planner_add_slot(planner, name, array->dialects, NULL);
    expr_list_add(&node->outputs, element, &planner->plan->arena);
    node->end_slot = plan_slot_count(planner->plan);
    planner_set_column(
        planner, name,
        planner_define(planner, step, name, bind_as_local(&planner->binder, element)));
}

/* Returns the last step that it used. */
static const struct step *plan_step(struct planner *planner, const struct step *step)
{
    static step_planner *const planners[STEP_KINDS] = {
        [STEP_COLS] = plan_cols,
        [STEP_DROP] = plan_drop,
        [STEP_RENAME] = plan_rename,
        [STEP_SORT] = plan_sort,
        [STEP_HEAD] = plan_limit,
        [STEP_TAIL] = plan_tail_or_sample,
        [STEP_SAMPLE] = plan_tail_or_sample,
        [STEP_DISTINCT] = plan_limit,
        [STEP_UNION] = plan_union,
        [STEP_EXPLODE] = plan_explode,
        [STEP_PIVOT] = plan_pivot,
        [STEP_UNPIVOT] = plan_unpivot,
        [STEP_FILL] = plan_fill,
    };
    const struct step *next = step->next, *agg = next && next->kind == STEP_AGG ? next : NULL;
    planner->step = step;
    switch (step->kind) {
    case STEP_WHERE:
        planner_add_filter(planner, bind_expr(&planner->binder, step->items->expr), step->text);
        return step;
    case STEP_SET:
        plan_set(planner, NULL, step);
        return step;
    case STEP_OVER:
        if (next && next->kind == STEP_SET)
            plan_set(planner, step, next);
        else
            error_record(planner->binder.err, EINVAL, "%s needs a set: just after it", step->text);
        return next ?: step;
    case STEP_BY:
        plan_group(planner, step, agg);
        return agg ?: step;
    case STEP_AGG:
        plan_group(planner, NULL, step);
        return step;
    default:
        (planners[step->kind] ?: plan_join)(planner, step);
        return step;
    }
}

void planner_bind(struct planner *planner, const struct plan_input *input)
{
    const struct source_columns *columns = input->columns;
    planner->next_side = input->sides;
    planner->table = (*planner->table_count)++;
    planner->binder.read_zone = input->query->read.zone;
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
    struct scope *scope = planner->binder.scope;
    for (uint32_t place = 0; input->query->read.zone && place < scope_count(scope); place++) {
        struct expr **column = &scope_at(scope, place)->expr;
        *column = planner_add_slot(planner, (*column)->name, (*column)->dialects,
                                   bind_as_local(&planner->binder, *column))
                      ?: *column;
    }
    for (const struct step *step = input->query->steps; step && planner_check(planner) == 0;
         step = step->next)
        step = plan_step(planner, step);
    if (planner->binder.err->code && planner->step)
        error_prefix(planner->binder.err, "%s", planner->step->place);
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

int plan_bind(const struct plan_input *input, struct text labels, struct plan *plan,
              struct error *err)
{
    SCOPED_SCOPE scope = {0};
    struct planner planner = {.binder = {&scope, &plan->arena, err, NULL, NULL},
                              .plan = plan,
                              .table_count = &(uint32_t){0},
                              .labels = &labels};
    planner_bind(&planner, input);
    if (err->code == SEEKS_LABELS) {
        *err = (struct error){0};
        return planner_check(&planner);
    }
    plan->zone = input->query->zone;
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
