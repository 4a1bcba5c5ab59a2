/* Plans join: and leftjoin:. */
#include "engine/base/suffix.h"
#include "engine/query/planner.h"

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

static bool is_on_either_side(void *context, struct text name)
{
    struct names **sides = context;
    return names_find(sides[0], name) != NAME_ABSENT || names_find(sides[1], name) != NAME_ABSENT;
}

static const char *unclashing_name(struct planner *planner, struct scope *side, const char *name)
{
    struct names *sides[] = {&planner->binder.scope->names, &side->names};
    if (names_find(sides[0], text_of(name)) == NAME_ABSENT)
        return name;
    return name_with_suffix(name, &(unsigned){1}, is_on_either_side, sides, &planner->plan->arena);
}

/* If one side goes by its characters, so does the other. */
static void settle_keys(struct planner *planner, struct expr **own, struct expr **other)
{
    unsigned dialects = (*own)->dialects | (*other)->dialects;
    struct expr **keys[] = {own, other};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct expr *key = *keys[i];
        key = dialects & ~key->dialects & DIALECT_PLAIN
                  ? expr_wrap(&planner->plan->arena, OP_TEXT, key)
                  : planner_as_key(planner, key, dialects);
        *keys[i] = key ? key : *keys[i];
    }
}

void plan_join(struct planner *planner, const struct step *step)
{
    struct plan *plan = planner->plan;
    struct plan_node *node = planner_add_node(planner, PLAN_JOIN, step->text);
    if (!node)
        return;
    SCOPED_SCOPE side = {0};
    struct planner other = {.binder = {&side, &plan->arena, planner->binder.err, NULL},
                            .plan = plan,
                            .table_count = planner->table_count};
    planner_bind(&other, planner->next_side);
    planner->next_side = planner->next_side->next;
    node->side = other.last;
    node->end_slot = plan_slot_count(plan);
    node->keeps_unmatched = step->kind == STEP_LEFTJOIN;
    planner_bind_keys(planner, step->items, node);
    for (const struct item *key = step->items; key && planner_check(planner) == 0;
         key = key->next) {
        expr_list_add(&node->side_keys,
                      expr_as_scalar(&plan->arena, bind_item(&other.binder, key->other)),
                      &plan->arena);
        if (other.binder.err->code)
            error_prefix(other.binder.err, "in the joined q/%s: ", step->side->source);
    }
    for (uint32_t i = 0; i < node->keys.count && planner_check(planner) == 0; i++)
        settle_keys(planner, &node->keys.items[i], &node->side_keys.items[i]);
    for (uint32_t place = 0; place < scope_count(&side) && planner_check(planner) == 0; place++) {
        if (scope_at(&side, place)->hidden || is_shared_key(planner, step, &side, place))
            continue;
        const char *name = unclashing_name(planner, &side, names_at(&side.names, place));
        planner_add_column(planner, planner->binder.scope, name, scope_at(&side, place)->expr);
    }
}
