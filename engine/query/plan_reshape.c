/* Plans pivot:, unpivot: and fill:. */
#include "engine/query/planner.h"
#include "engine/values/encoding.h"
#include "engine/values/key.h"

#include <xxhash.h>

/* Takes the columns that the expression names out of the scope's view. */
static void hide_used(struct scope *scope, const struct expr *expr)
{
    int place = scope_find_whole(scope, expr);
    if (place >= 0 && expr->op != OP_LITERAL)
        scope_at(scope, (uint32_t)place)->hidden = true;
    for (uint32_t i = 0; place < 0 && i < expr->args.count; i++)
        hide_used(scope, expr->args.items[i]);
}

/* A grouping's key has the values of what it groups by, so its aggregates need not be computed. */
static struct expr *skip_grouping(struct planner *planner, struct expr *names)
{
    const struct plan_node *group = planner->last;
    planner->unsorted = NULL;
    for (uint32_t i = 0; group->kind == PLAN_GROUP && !planner->skips_bad && i < group->keys.count;
         i++) {
        if (group->outputs.items[i] == names) {
            planner->last = group->input;
            return group->keys.items[i];
        }
    }
    return planner_as_key(planner, names, names->dialects);
}

/* Makes the whole plan one that lists the values of `names`, in key order. */
static void seek_labels(struct planner *planner, const struct step *step, struct expr *names)
{
    struct plan *plan = planner->plan;
    struct expr *key = skip_grouping(planner, names);
    struct plan_node *group = planner_add_node(planner, PLAN_GROUP, step->text);
    struct expr *name = planner_add_slot(planner, "", names->dialects, NULL);
    if (!group || !name)
        return;
    expr_list_add(&group->keys, key, &plan->arena);
    expr_list_add(&group->outputs, name, &plan->arena);
    group->end_slot = plan_slot_count(plan);
    planner->unsorted = group;
    if (!(plan->root = planner_add_node(planner, PLAN_HEAD, step->text)))
        return;
    plan->root->limit = LIMIT_COLUMNS + 1;
    expr_list_add(&plan->columns,
                  planner_add_slot(planner, "", 0, expr_wrap(&plan->arena, OP_AS_GROUP, name)),
                  &plan->arena);
    static const char *result_names[] = {"name"};
    plan->names = result_names;
    plan->seeks_labels = true;
    error_record(planner->binder.err, SEEKS_LABELS, "the pivot's columns are not yet known");
}

static const char *label_name(struct value value, const struct zone *zone, struct arena *arena)
{
    struct value_room room;
    struct text text = value_text(zone_print(zone, value, arena), &room);
    return text.size                     ? arena_copy(arena, text)
           : value.type == VALUE_MISSING ? "(missing)"
                                         : "(empty)";
}

static const struct labels *read_labels(struct planner *planner, struct text encoded,
                                        const struct zone *zone)
{
    struct arena *arena = &planner->plan->arena;
    const char *begin = arena_copy(arena, encoded);
    uint32_t count = 0;
    for (const char *from = begin; from && from < begin + encoded.size; count++)
        value_decode(&from);
    if (count > LIMIT_COLUMNS)
        error_record(planner->binder.err, EINVAL, TOO_MANY_COLUMNS);
    struct labels *labels = ARENA_NEW(arena, struct labels, 1);
    const char **names = ARENA_NEW(arena, const char *, count);
    struct text *keys = ARENA_NEW(arena, struct text, count);
    SCOPED_BUFFER key = {0};
    for (uint32_t i = 0; i < count && planner_check(planner) == 0; i++) {
        struct value value = value_decode(&begin);
        key.size = 0;
        key_append(&key, value, arena);
        arena->failed |= key.failed;
        keys[i] = (struct text){arena_copy(arena, buffer_text(&key)), key.size};
        names[i] = label_name(value, zone, arena);
    }
    if (planner_check(planner) < 0)
        return NULL;
    *labels = (struct labels){count, names, keys};
    return labels;
}

/* The aggregate that gathers a row's values. NULL on failure. */
static struct expr *gather_cells(struct planner *planner, const struct step *step,
                                 struct expr *names, struct expr *values)
{
    struct arena *arena = &planner->plan->arena;
    const char *from = planner->labels->data;
    struct text encoded = text_take_sized(&from);
    text_take(planner->labels, (size_t)(from - planner->labels->data));
    const struct labels *labels = read_labels(planner, encoded, step->zone);
    struct expr *label =
        expr_wrap(arena, OP_LABEL, planner_as_key(planner, names, names->dialects));
    struct expr *cells = EXPR_CALL(arena, OP_CELLS, label, values);
    if (planner_check(planner) < 0)
        return NULL;
    label->labels = cells->labels = labels;
    label->value = value_integer((int64_t)XXH3_64bits(encoded.data, encoded.size));
    cells->source = text_of(step->text);
    return cells;
}

void plan_pivot(struct planner *planner, const struct step *step)
{
    struct arena *arena = &planner->plan->arena;
    struct scope *scope = planner->binder.scope;
    struct expr *names = expr_as_scalar(arena, bind_item(&planner->binder, step->items->expr));
    struct expr *values = bind_item(&planner->binder, step->items->next->expr);
    if (planner_check(planner) == 0 && !planner->labels->size)
        seek_labels(planner, step, names);
    struct expr *cells =
        planner_check(planner) == 0 ? gather_cells(planner, step, names, values) : NULL;
    struct plan_node *below = planner->last;
    below->feeds_pivot = below->kind == PLAN_GROUP && below->keys.count > 1 &&
                         below->outputs.items[below->keys.count - 1] == names;
    struct plan_node *group = cells ? planner_add_node(planner, PLAN_GROUP, step->text) : NULL;
    if (!group)
        return;
    hide_used(scope, step->items->expr);
    hide_used(scope, step->items->next->expr);
    SCOPED_SCOPE wide = {0};
    for (uint32_t place = 0; place < scope_count(scope) && planner_check(planner) == 0; place++) {
        struct scope_column column = *scope_at(scope, place);
        const char *name = names_at(&scope->names, place);
        if (column.hidden)
            continue;
        struct expr *reference = planner_add_slot(planner, name, column.expr->dialects, NULL);
        expr_list_add(&group->keys, planner_as_key(planner, column.expr, column.expr->dialects),
                      arena);
        expr_list_add(&group->outputs, reference, arena);
        planner_add_column(planner, &wide, name, reference);
    }
    struct expr *row = planner_add_slot(planner, "", values->dialects, NULL);
    expr_list_add(&group->aggregates, cells, arena);
    expr_list_add(&group->outputs, row, arena);
    group->end_slot = plan_slot_count(planner->plan);
    planner->unsorted = group;
    for (uint32_t i = 0; i < cells->labels->count && planner_check(planner) == 0; i++) {
        struct expr *cell = expr_wrap(arena, OP_CELL, row);
        const char *name = cells->labels->names[i];
        if (cell)
            cell->value = value_integer(i);
        planner_add_column(planner, &wide, name,
                           planner_add_slot(planner, name, values->dialects, cell));
    }
    planner_replace_scope(planner, &wide);
}

void plan_unpivot(struct planner *planner, const struct step *step)
{
    struct arena *arena = &planner->plan->arena;
    struct scope *scope = planner->binder.scope;
    struct plan_node *node = planner_add_node(planner, PLAN_UNPIVOT, step->text);
    bool *is_taken = ARENA_NEW(arena, bool, scope_count(scope));
    unsigned dialects = 0;
    for (const struct item *item = step->items; item && planner_check(planner) == 0;
         item = item->next) {
        int place = planner_find_column(planner, item->expr);
        if (place < 0)
            return;
        struct value name =
            value_of_bytes(VALUE_TEXT, text_of(names_at(&scope->names, (uint32_t)place)),
                           DIALECT_POINT | DIALECT_WORDS);
        struct expr *value = scope_at(scope, (uint32_t)place)->expr;
        expr_list_add(&node->keys, expr_literal(arena, value_copy(name, arena)), arena);
        expr_list_add(&node->keys, value, arena);
        dialects |= value->dialects;
        is_taken[place] = true;
    }
    SCOPED_SCOPE kept = {0};
    for (uint32_t place = 0; place < scope_count(scope) && planner_check(planner) == 0; place++)
        if (!is_taken[place])
            scope_add(&kept, names_at(&scope->names, place), *scope_at(scope, place),
                      planner->binder.err);
    for (int is_value = 0; is_value < 2 && planner_check(planner) == 0; is_value++) {
        const char *name = is_value ? "value" : "name";
        struct expr *reference = planner_add_slot(planner, name, is_value ? dialects : 0, NULL);
        expr_list_add(&node->outputs, reference, arena);
        planner_add_column(planner, &kept, name, reference);
        node->end_slot = plan_slot_count(planner->plan);
    }
    planner_replace_scope(planner, &kept);
}

/* Gives each row its part's first time, and the time before its own. Returns the added time. */
static struct expr *add_gaps(struct planner *planner, const struct step *step, struct expr *written,
                             struct expr_list keys)
{
    struct arena *arena = &planner->plan->arena;
    struct expr *time = expr_wrap(arena, OP_AS_TIME, expr_as_scalar(arena, written));
    struct expr *previous = expr_wrap(arena, OP_PREV, time);
    struct expr *interval = expr_literal(arena, value_integer(step->interval));
    if (!previous || !interval)
        return NULL;
    previous->value = value_integer(1);
    interval->zone = step->zone;
    planner->window = NULL;
    struct expr *first = planner_add_window(
        planner, keys, expr_wrap(arena, OP_RUNNING, expr_wrap(arena, OP_FIRST, time)), time, false);
    struct expr *inputs[] = {first, planner_add_window(planner, keys, previous, time, false), time,
                             interval};
    struct plan_node *node = planner_add_node(planner, PLAN_FILL, step->text);
    struct expr *added = planner_add_slot(planner, "", 0, NULL);
    if (planner_check(planner) < 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        expr_list_add(&node->keys, inputs[i], arena);
    expr_list_add(&node->outputs, added, arena);
    node->end_slot = plan_slot_count(planner->plan);
    return added;
}

void plan_fill(struct planner *planner, const struct step *step)
{
    struct arena *arena = &planner->plan->arena;
    struct scope *scope = planner->binder.scope;
    struct expr_list keys = {0}, order = {0};
    bool *is_key = ARENA_NEW(arena, bool, scope_count(scope));
    int time = planner_find_column(planner, step->items->expr);
    for (const struct item *item = step->items->next; item && planner_check(planner) == 0;
         item = item->next) {
        int place = planner_find_column(planner, item->expr);
        if (place >= 0)
            is_key[place] = true;
    }
    planner_bind_keys(planner, step->items->next, &keys);
    planner_settle_keys(planner, &keys);
    if (planner_check(planner) < 0)
        return;
    struct expr *added = add_gaps(planner, step, scope_at(scope, (uint32_t)time)->expr, keys);
    struct expr *is_old = expr_wrap(arena, OP_MISSING, added),
                *none = expr_literal(arena, value_missing());
    for (uint32_t place = 0; place < scope_count(scope) && planner_check(planner) == 0; place++) {
        struct expr **column = &scope_at(scope, place)->expr;
        if (!is_key[place])
            *column = planner_add_slot(
                planner, (*column)->name, (*column)->dialects,
                EXPR_CALL(arena, OP_IF, is_old, *column, (int)place == time ? added : none));
    }
    if (planner_check(planner) < 0)
        return;
    expr_list_add(
        &order,
        expr_wrap(arena, OP_AS_TIME, expr_as_scalar(arena, scope_at(scope, (uint32_t)time)->expr)),
        arena);
    for (uint32_t i = 0; i < keys.count; i++) {
        /* Keys may mix numbers and text, as those of groups may. */
        struct expr *key = expr_wrap(arena, OP_AS_ORDERED, keys.items[i]);
        if (key)
            key->value = value_bool(true);
        expr_list_add(&order, key, arena);
    }
    planner_add_sort(planner, order, step->text);
}
