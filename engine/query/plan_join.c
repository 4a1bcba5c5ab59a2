/* Plans join: and leftjoin:. */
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

void plan_join(struct planner *planner, const struct step *step)
{
    struct plan *plan = planner->plan;
    struct stage *stage = planner_add_stage(planner, STAGE_JOIN, step->text);
    if (!stage)
        return;
    stage->side = *planner->sides++;
    stage->keeps_unmatched = step->kind == STEP_LEFTJOIN;
    planner_bind_keys(planner, step->items, stage);
    struct scope *side = stage->side->scope;
    struct binder other = {side, &plan->arena, planner->binder.err, NULL};
    for (const struct item *key = step->items; key && planner_check(planner) == 0;
         key = key->next) {
        expr_list_add(&stage->side_keys, bind_item(&other, key->other), &plan->arena);
        if (other.err->code)
            error_prefix(other.err, "in the joined q/%s: ", step->side->source);
    }
    for (uint32_t place = 0; place < scope_count(side) && planner_check(planner) == 0; place++) {
        if (scope_at(side, place)->hidden || is_shared_key(planner, step, side, place))
            continue;
        const char *name = unclashing_name(planner, side, names_at(&side->names, place));
        struct expr *column = scope_at(side, place)->expr;
        planner_add_column(planner, planner->binder.scope, name,
                           plan_add_slot(plan, name, column->dialect, NULL));
        expr_list_add(&stage->side_columns, column, &plan->arena);
    }
    stage->end_slot = plan_slot_count(plan);
}
