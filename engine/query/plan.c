#include "engine/query/plan.h"

#include "engine/query/scope.h"
#include "engine/rows/style.h"

struct planner {
    struct binder binder; /* first, so that bind_aggregate() finds the rest */
    struct plan *plan;
    struct plan *const *sides;
    bool skips_bad;
    struct scope *ungrouped; /* in agg:, what an aggregate's argument can name */
};

static int check(struct planner *planner)
{
    struct error *err = planner->binder.err;
    if (planner->plan->arena.failed || planner->plan->slots.failed)
        return error_no_memory(err);
    return err->code ? error_status(err) : 0;
}

/* Returns a reference to the new slot. */
static struct expr *add_slot(struct plan *plan, const char *name, unsigned style,
                             struct expr *definition)
{
    name = name ? arena_copy(&plan->arena, text_of(name)) : NULL;
    struct expr *reference = name ? expr_new(&plan->arena, OP_SLOT, text_of(name)) : NULL;
    if (!reference)
        return NULL;
    reference->name = name;
    reference->style = style;
    reference->slot = plan_slot_count(plan);
    buffer_append(&plan->slots, &(struct slot){definition, 0}, sizeof(struct slot));
    return plan->slots.failed ? NULL : reference;
}

static int add_column(struct planner *planner, struct scope *scope, const char *name,
                      struct expr *reference)
{
    return scope_add(scope, name, (struct scope_column){reference, false}, planner->binder.err);
}

static struct stage *add_stage(struct planner *planner, enum stage_kind kind, const char *text)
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

static void add_text(struct planner *planner, struct stage *stage, const char *text)
{
    stage->text = arena_printf(&planner->plan->arena, "%s/%s", stage->text, text);
}

static void replace_scope(struct planner *planner, struct scope *scope)
{
    scope_free(planner->binder.scope);
    *planner->binder.scope = *scope;
    *scope = (struct scope){0};
}

/* A column keeps its name; avg(cpu) becomes avg_cpu, and quantile(cpu,0.9) quantile_cpu. */
static const char *name_of(struct planner *planner, struct scope *scope, const struct item *item)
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
    const char *inner = name_of(planner, scope, &(struct item){.expr = expr->args.items[0]});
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

/* Filters in a row are one conjunction, so that either can spare the other a bad value. */
static void add_filter(struct planner *planner, struct expr *condition, const char *text)
{
    struct stage *stage = planner->plan->last;
    if (stage && stage->kind == STAGE_FILTER) {
        stage->first_slot = stage->end_slot = plan_slot_count(planner->plan);
        add_text(planner, stage, text);
    } else {
        stage = add_stage(planner, STAGE_FILTER, text);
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
    add_filter(planner, either, text);
}

static struct expr *define(struct planner *planner, const struct step *step, const char *name,
                           struct expr *expr)
{
    if (!expr || expr->op == OP_SLOT)
        return expr;
    struct expr *reference = add_slot(planner->plan, name, expr->style, expr);
    if (planner->skips_bad)
        require_computable(planner, reference, step->text);
    return reference;
}

static void plan_cols(struct planner *planner, const struct step *step)
{
    SCOPED_SCOPE chosen = {0};
    for (const struct item *item = step->items; item && check(planner) == 0; item = item->next) {
        bool is_named_text =
            item->name && item->expr->op == OP_LITERAL && item->expr->value.type == VALUE_STRING;
        struct expr *expr = (is_named_text ? bind_expr : bind_item)(&planner->binder, item->expr);
        const char *name = name_of(planner, planner->binder.scope, item);
        add_column(planner, &chosen, name, define(planner, step, name, expr));
    }
    replace_scope(planner, &chosen);
}

static void set_column(struct planner *planner, const char *name, struct expr *reference)
{
    struct scope *scope = planner->binder.scope;
    int place = names_find(&scope->names, text_of(name));
    if (place < 0)
        add_column(planner, scope, name, reference);
    else if (reference)
        *scope_at(scope, (uint32_t)place) = (struct scope_column){reference, false};
}

static void plan_set(struct planner *planner, const struct step *step)
{
    for (const struct item *item = step->items; item && check(planner) == 0; item = item->next)
        set_column(planner, item->name,
                   define(planner, step, item->name, bind_expr(&planner->binder, item->expr)));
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
    for (uint32_t place = 0; place < scope_count(scope) && check(planner) == 0; place++) {
        struct scope_column column = *scope_at(scope, place);
        if (column.expr)
            scope_add(&kept, names_at(&scope->names, place), column, planner->binder.err);
        any_shown |= column.expr && !column.hidden;
    }
    if (!any_shown)
        error_record(planner->binder.err, EINVAL, "%s leaves no column", step->text);
    replace_scope(planner, &kept);
}

static void bind_keys(struct planner *planner, const struct item *items, struct stage *stage)
{
    for (const struct item *item = items; item && check(planner) == 0; item = item->next)
        expr_list_add(&stage->keys, bind_item(&planner->binder, item->expr), &planner->plan->arena);
}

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
    if (check(planner) < 0)
        return NULL;
    bool passes_text = call->op == OP_FIRST || call->op == OP_LAST;
    struct expr *reference =
        add_slot(planner->plan, arena_copy(arena, call->source),
                 passes_text ? aggregate->args.items[0]->style : STYLE_POINT, NULL);
    return check(planner) < 0 ? NULL : reference;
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

/* Either step may be NULL. */
static void plan_group(struct planner *planner, const struct step *by, const struct step *agg)
{
    struct plan *plan = planner->plan;
    struct expr count = {.op = OP_COUNT, .source = text_of("count"), .name = "count"};
    const struct item counting = {.expr = &count}, *items = agg ? agg->items : &counting;
    struct stage *stage = add_stage(planner, STAGE_GROUP, by ? by->text : agg->text);
    if (!stage)
        return;
    if (by && agg)
        add_text(planner, stage, agg->text);
    bind_keys(planner, by ? by->items : NULL, stage);
    SCOPED_SCOPE ungrouped = *planner->binder.scope;
    struct scope *grouped = planner->binder.scope;
    *grouped = (struct scope){0};
    for (const struct item *key = by ? by->items : NULL; key && check(planner) == 0;
         key = key->next) {
        const char *name = name_of(planner, &ungrouped, key);
        unsigned style = stage->keys.items[scope_count(grouped)]->style;
        add_column(planner, grouped, name, add_slot(plan, name, style, NULL));
    }
    struct expr_list results = {0};
    planner->ungrouped = &ungrouped;
    planner->binder.bind_aggregate = bind_aggregate;
    for (const struct item *item = items; item && check(planner) == 0; item = item->next)
        expr_list_add(&results, bind_aggregated(planner, item), &plan->arena);
    planner->binder.bind_aggregate = NULL;
    planner->ungrouped = NULL;
    stage->end_slot = plan_slot_count(plan);
    for (uint32_t i = 0; i < results.count && check(planner) == 0; i++, items = items->next) {
        const char *name = name_of(planner, &ungrouped, items);
        name = items->expr->op == OP_NAME && !items->name ? "count" : name;
        add_column(planner, grouped, name, define(planner, agg, name, results.items[i]));
    }
}

static void plan_sort(struct planner *planner, const struct step *step)
{
    struct arena *arena = &planner->plan->arena;
    struct stage *stage = add_stage(planner, STAGE_SORT, step->text);
    if (!stage)
        return;
    bind_keys(planner, step->items, stage);
    stage->descending = ARENA_NEW(arena, bool, stage->keys.count);
    const struct item *item = step->items;
    for (uint32_t i = 0; i < stage->keys.count && check(planner) == 0; i++, item = item->next) {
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
    struct stage *stage = add_stage(planner, is_plain_head ? STAGE_HEAD : STAGE_PICK, step->text);
    if (!stage)
        return;
    stage->limit = step->kind == STEP_HEAD ? step->limit : 1;
    bind_keys(planner, step->items, stage);
    if (step->kind == STEP_DISTINCT && !step->items)
        add_shown(planner->binder.scope, &stage->keys, &planner->plan->arena);
}

static void plan_explode(struct planner *planner, const struct step *step)
{
    struct stage *stage = add_stage(planner, STAGE_EXPLODE, step->text);
    if (!stage)
        return;
    bind_keys(planner, step->items, stage);
    const char *name = name_of(planner, planner->binder.scope, step->items);
    if (name && check(planner) == 0)
        set_column(planner, name, add_slot(planner->plan, name, stage->keys.items[0]->style, NULL));
    stage->end_slot = plan_slot_count(planner->plan);
}

/* A key that both sides call the same is shown once. */
static bool is_shared_key(struct planner *planner, const struct step *step, struct scope *side,
                          uint32_t place)
{
    struct scope *own = planner->binder.scope;
    int namesake = names_find(&own->names, text_of(names_at(&side->names, place)));
    for (const struct item *key = step->items; key && namesake >= 0; key = key->next)
        if (scope_find_whole(side, key->other) == (int)place &&
            scope_find_whole(own, key->expr) == namesake)
            return true;
    return false;
}

static const char *unclashing_name(struct planner *planner, struct scope *side, const char *name)
{
    struct names *own = &planner->binder.scope->names;
    const char *unique = name;
    for (unsigned suffix = 2;
         unique && (names_find(own, text_of(unique)) != NAME_ABSENT ||
                    (unique != name && names_find(&side->names, text_of(unique)) != NAME_ABSENT));)
        unique = arena_printf(&planner->plan->arena, "%s_%u", name, suffix++);
    return unique;
}

static void plan_join(struct planner *planner, const struct step *step)
{
    struct plan *plan = planner->plan;
    struct stage *stage = add_stage(planner, STAGE_JOIN, step->text);
    if (!stage)
        return;
    stage->side = *planner->sides++;
    stage->keeps_unmatched = step->kind == STEP_LEFTJOIN;
    bind_keys(planner, step->items, stage);
    struct scope *side = stage->side->scope;
    struct binder other = {side, &plan->arena, planner->binder.err, NULL};
    for (const struct item *key = step->items; key && check(planner) == 0; key = key->next) {
        expr_list_add(&stage->side_keys, bind_item(&other, key->other), &plan->arena);
        if (other.err->code)
            error_prefix(other.err, "in the joined q/%s: ", step->side->source);
    }
    for (uint32_t place = 0; place < scope_count(side) && check(planner) == 0; place++) {
        if (scope_at(side, place)->hidden || is_shared_key(planner, step, side, place))
            continue;
        const char *name = unclashing_name(planner, side, names_at(&side->names, place));
        struct expr *column = scope_at(side, place)->expr;
        add_column(planner, planner->binder.scope, name, add_slot(plan, name, column->style, NULL));
        expr_list_add(&stage->side_columns, column, &plan->arena);
    }
    stage->end_slot = plan_slot_count(plan);
}

/* Returns the last step that it used. */
static const struct step *plan_step(struct planner *planner, const struct step *step)
{
    const struct step *agg = step->next && step->next->kind == STEP_AGG ? step->next : NULL;
    switch (step->kind) {
    case STEP_WHERE:
        add_filter(planner, bind_expr(&planner->binder, step->items->expr), step->text);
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
    for (uint32_t place = 0; place < plan->source_width && check(&planner) == 0; place++) {
        const char *name = names_at(&columns->names, place);
        struct expr *reference =
            add_slot(plan, name, style_consensus((uint8_t)columns->styles.data[place]), NULL);
        scope_add(plan->scope, name, (struct scope_column){reference, place >= columns->shown},
                  err);
    }
    for (const struct step *step = query->steps; step && check(&planner) == 0; step = step->next)
        step = plan_step(&planner, step);
    if (check(&planner) == 0)
        name_result(plan);
    return check(&planner);
}

void plan_free(struct plan *plan)
{
    if (plan->scope)
        scope_free(plan->scope);
    buffer_free(&plan->slots);
    arena_free(&plan->arena);
    *plan = (struct plan){0};
}
