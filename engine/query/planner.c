#include "engine/query/planner.h"

int planner_check(struct planner *planner)
{
    struct error *err = planner->binder.err;
    if (planner->plan->arena.failed)
        return error_no_memory(err);
    return err->code ? error_status(err) : 0;
}

struct expr *plan_add_slot(struct plan *plan, const char *name, unsigned dialects,
                           struct expr *definition)
{
    name = name ? arena_copy(&plan->arena, text_of(name)) : NULL;
    struct expr *reference = name ? expr_new(&plan->arena, OP_SLOT, text_of(name)) : NULL;
    if (!reference)
        return NULL;
    reference->name = name;
    reference->dialects = dialects;
    reference->slot = plan_slot_count(plan);
    reference->depth = definition ? definition->depth + 1 : 0;
    reference->as_written = definition ? definition->as_written : NULL;
    reference->has_duration = definition && definition->has_duration;
    buffer_append(&plan->slots, &(struct slot){reference, definition, NULL}, sizeof(struct slot));
    plan->arena.failed |= plan->slots.failed;
    return plan->slots.failed ? NULL : reference;
}

struct expr *planner_add_slot(struct planner *planner, const char *name, unsigned dialects,
                              struct expr *definition)
{
    struct expr *reference = plan_add_slot(planner->plan, name, dialects, definition);
    if (reference) {
        reference->table = planner->table;
        reference->place =
            definition || planner->last->kind == PLAN_SCAN ? 0 : ++planner->made_count;
    }
    return reference;
}

int planner_add_column(struct planner *planner, struct scope *scope, const char *name,
                       struct expr *reference)
{
    return scope_add(scope, name, (struct scope_column){reference, false}, planner->binder.err);
}

void planner_set_column(struct planner *planner, const char *name, struct expr *reference)
{
    struct scope *scope = planner->binder.scope;
    int place = names_find(&scope->names, text_of(name));
    if (place < 0)
        planner_add_column(planner, scope, name, reference);
    else if (reference)
        *scope_at(scope, (uint32_t)place) = (struct scope_column){reference, false};
}

void planner_replace_scope(struct planner *planner, struct scope *scope)
{
    scope_free(planner->binder.scope);
    *planner->binder.scope = *scope;
    *scope = (struct scope){0};
}

int planner_find_column(struct planner *planner, const struct expr *expr)
{
    const char *name =
        expr->op == OP_NAME ? expr->name : arena_copy(&planner->plan->arena, expr->source);
    return name ? scope_find(planner->binder.scope, name, planner->binder.err)
                : error_no_memory(planner->binder.err);
}

struct item planner_settle_item(struct planner *planner, const struct item *item)
{
    bool is_named =
        item->as_named && !names_has(&planner->binder.scope->names, text_of(item->as_named->name));
    struct item settled = is_named ? *item->as_named : *item;
    settled.next = item->next;
    return settled;
}

struct plan_node *planner_add_sort(struct planner *planner, struct expr_list keys, const char *text)
{
    struct plan_node *sort = planner_add_node(planner, PLAN_SORT, text);
    if (sort) {
        sort->keys = keys;
        sort->descending = ARENA_NEW(&planner->plan->arena, bool, keys.count);
    }
    return planner_check(planner) == 0 ? sort : NULL;
}

void planner_sort_groups(struct planner *planner)
{
    const struct plan_node *group = planner->unsorted;
    struct arena *arena = &planner->plan->arena;
    planner->unsorted = NULL;
    if (!group || !group->keys.count || planner_check(planner) < 0)
        return;
    struct expr_list keys = {0};
    for (uint32_t i = 0; i < group->keys.count; i++)
        expr_list_add(&keys, expr_wrap(arena, OP_AS_GROUP, group->outputs.items[i]), arena);
    struct plan_node *sort = planner_add_sort(planner, keys, "the groups' keys");
    /* Columns that were computed from the groups are computed after the sort. */
    if (sort)
        sort->first_slot = sort->end_slot = group->first_slot;
}

struct plan_node *planner_add_node(struct planner *planner, enum plan_kind kind, const char *text)
{
    if (kind != PLAN_FILTER)
        planner_sort_groups(planner);
    struct plan_node *node = arena_alloc(&planner->plan->arena, sizeof *node);
    if (!node)
        return NULL;
    uint32_t slot = plan_slot_count(planner->plan);
    *node = (struct plan_node){.kind = kind,
                               .text = text,
                               .input = planner->last,
                               .first_slot = slot,
                               .end_slot = slot,
                               .skips_bad = planner->skips_bad,
                               .limit = NO_LIMIT};
    return planner->last = node;
}

void planner_add_text(struct planner *planner, struct plan_node *node, const char *text)
{
    node->text = arena_printf(&planner->plan->arena, "%s/%s", node->text, text);
}

const char *planner_name_of(struct planner *planner, struct scope *scope, const struct item *item)
{
    const struct expr *expr = item->expr;
    struct arena *arena = &planner->plan->arena;
    int place = op_has(expr->op, IS_AGGREGATE) && !expr->args.count ? NAME_ABSENT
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

static void add_conditions(struct plan_node *node, struct expr *condition, struct arena *arena)
{
    if (condition && condition->op == OP_AND) {
        for (uint32_t i = 0; i < condition->args.count; i++)
            add_conditions(node, condition->args.items[i], arena);
    } else {
        expr_list_add(&node->keys, condition, arena);
    }
}

void planner_add_filter(struct planner *planner, struct expr *condition, const char *text)
{
    struct plan_node *node = planner->last;
    if (node && node->kind == PLAN_FILTER) {
        node->first_slot = node->end_slot = plan_slot_count(planner->plan);
        planner_add_text(planner, node, text);
    } else {
        node = planner_add_node(planner, PLAN_FILTER, text);
    }
    if (node)
        add_conditions(node, condition, &planner->plan->arena);
}

void planner_require(struct planner *planner, struct expr *reference, const char *text)
{
    if (!planner->skips_bad)
        return;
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
    struct expr *reference = planner_add_slot(planner, name, expr->dialects, expr);
    planner_require(planner, reference, step->text);
    return reference;
}

void planner_bind_keys(struct planner *planner, const struct item *items, struct expr_list *keys)
{
    struct arena *arena = &planner->plan->arena;
    for (const struct item *item = items; item && planner_check(planner) == 0; item = item->next) {
        struct expr *key = bind_item(&planner->binder, planner_settle_item(planner, item).expr);
        expr_list_add(keys, expr_as_scalar(arena, key), arena);
    }
}

struct expr *planner_as_key(struct planner *planner, struct expr *key, unsigned dialects)
{
    unsigned mark = dialects & DIALECT_MARK, order = dialects & DIALECT_ORDER;
    bool differ = mark == DIALECT_MARK || order == DIALECT_ORDER ||
                  (mark && dialects & SOME_OPEN_MARK) || (order && dialects & SOME_OPEN_ORDER);
    if (!differ || !key || key->dialects & DIALECT_PLAIN)
        return key;
    struct expr *settled = expr_wrap(&planner->plan->arena, OP_AS_KEY, key);
    if (settled)
        settled->value = value_integer(dialects);
    return settled ? settled : key;
}

void planner_settle_keys(struct planner *planner, struct expr_list *keys)
{
    for (uint32_t i = 0; i < keys->count; i++)
        keys->items[i] = planner_as_key(planner, keys->items[i], keys->items[i]->dialects);
}
