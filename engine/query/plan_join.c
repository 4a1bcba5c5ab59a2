/* Plans the joins, and union:. */
#include "engine/base/suffix.h"
#include "engine/query/planner.h"

/* A key that both sides call the same is shown once. Returns our column, or NAME_ABSENT. */
static int find_shared_key(struct planner *planner, const struct step *step, struct scope *side,
                           uint32_t place)
{
    struct scope *own = planner->binder.scope;
    int namesake = names_find(&own->names, text_of(names_at(&side->names, place)));
    for (const struct item *key = step->items; key && namesake >= 0; key = key->next)
        if (scope_find_whole(side, key->other) == (int)place &&
            scope_find_whole(own, key->expr) == namesake)
            return namesake;
    return NAME_ABSENT;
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

/* Adds the step's node, and binds its other side into `other`. NULL on failure. */
static struct plan_node *add_with_side(struct planner *planner, const struct step *step,
                                       enum plan_kind kind, struct planner *other,
                                       struct scope *side)
{
    struct plan *plan = planner->plan;
    struct plan_node *node = planner_add_node(planner, kind, step->text);
    if (!node)
        return NULL;
    *other = (struct planner){.binder = {side, &plan->arena, planner->binder.err, NULL, NULL},
                              .plan = plan,
                              .table_count = planner->table_count,
                              .labels = planner->labels};
    planner_bind(other, planner->next_side);
    planner->next_side = planner->next_side->next;
    node->side = other->last;
    node->end_slot = plan_slot_count(plan);
    return planner_check(planner) == 0 ? node : NULL;
}

static void bind_keys(struct planner *planner, struct planner *other, const struct step *step,
                      struct plan_node *node)
{
    struct arena *arena = &planner->plan->arena;
    planner_bind_keys(planner, step->items, &node->keys);
    for (const struct item *key = step->items; key && planner_check(planner) == 0;
         key = key->next) {
        expr_list_add(&node->side_keys,
                      expr_as_scalar(arena, bind_item(&other->binder, key->other)), arena);
        if (other->binder.err->code)
            error_prefix(other->binder.err, "in the joined q/%s: ", step->side->source);
    }
    for (uint32_t i = 0; i < node->keys.count && planner_check(planner) == 0; i++) {
        struct expr **own = &node->keys.items[i], **theirs = &node->side_keys.items[i];
        if (node->kind == PLAN_JOIN || i + 1 < node->keys.count) {
            settle_keys(planner, own, theirs);
        } else if ((*own = expr_wrap(arena, OP_AS_ORDERED, *own))) {
            (*own)->zone = step->zone;
            *theirs = expr_wrap(arena, OP_AS_ORDERED, *theirs);
        }
    }
    /* In a cross join all rows have the same key. */
    for (int i = 0; !step->items && i < 2; i++)
        expr_list_add(i ? &node->side_keys : &node->keys, expr_literal(arena, value_integer(0)),
                      arena);
}

static void add_side_columns(struct planner *planner, const struct step *step, struct scope *side)
{
    struct scope *scope = planner->binder.scope;
    for (uint32_t place = 0; place < scope_count(side) && planner_check(planner) == 0; place++) {
        const char *name = names_at(&side->names, place);
        struct scope_column theirs = *scope_at(side, place);
        int shared = find_shared_key(planner, step, side, place);
        if (shared >= 0 && step->kind == STEP_FULLJOIN) {
            struct expr **own = &scope_at(scope, (uint32_t)shared)->expr;
            *own = planner_define(planner, step, name,
                                  EXPR_CALL(&planner->plan->arena, OP_COALESCE, *own, theirs.expr));
        } else if (shared < 0 && !theirs.hidden) {
            planner_add_column(planner, scope, unclashing_name(planner, side, name), theirs.expr);
        }
    }
}

void plan_join(struct planner *planner, const struct step *step)
{
    SCOPED_SCOPE side = {0};
    struct planner other;
    enum step_kind kind = step->kind;
    struct plan_node *node = add_with_side(
        planner, step, kind == STEP_ASOFJOIN ? PLAN_ASOF_JOIN : PLAN_JOIN, &other, &side);
    if (!node)
        return;
    node->keeps_unmatched = kind != STEP_JOIN && kind != STEP_SEMIJOIN && kind != STEP_CROSSJOIN;
    node->keeps_unmatched_side = kind == STEP_FULLJOIN;
    node->only_tests = kind == STEP_SEMIJOIN || kind == STEP_ANTIJOIN;
    bind_keys(planner, &other, step, node);
    if (!node->only_tests)
        add_side_columns(planner, step, &side);
}

/* Either column may be NULL. */
static void add_united(struct planner *planner, struct scope *united, const char *name,
                       const struct scope_column *own, const struct scope_column *theirs)
{
    struct arena *arena = &planner->plan->arena;
    struct plan_node *node = planner->last;
    bool hidden = (!own || own->hidden) && (!theirs || theirs->hidden);
    unsigned dialects = (own ? own->expr->dialects : 0) | (theirs ? theirs->expr->dialects : 0);
    struct expr *reference = planner_add_slot(planner, name, dialects, NULL);
    expr_list_add(&node->keys, own ? own->expr : expr_literal(arena, value_missing()), arena);
    expr_list_add(&node->side_keys, theirs ? theirs->expr : expr_literal(arena, value_missing()),
                  arena);
    expr_list_add(&node->outputs, reference, arena);
    scope_add(united, name, (struct scope_column){reference, hidden}, planner->binder.err);
}

/* As among a folder's files, an exact name wins over one that differs in case. */
void plan_union(struct planner *planner, const struct step *step)
{
    SCOPED_SCOPE side = {0};
    SCOPED_SCOPE united = {0};
    struct scope *scope = planner->binder.scope;
    struct planner other;
    struct plan_node *node = add_with_side(planner, step, PLAN_UNION, &other, &side);
    bool *is_taken = ARENA_NEW(&planner->plan->arena, bool, scope_count(&side));
    for (uint32_t place = 0; place < scope_count(scope) && planner_check(planner) == 0; place++) {
        const char *name = names_at(&scope->names, place);
        int match = names_find(&side.names, text_of(name));
        const char *theirs = match >= 0 ? names_at(&side.names, (uint32_t)match) : NULL;
        bool is_match =
            theirs && !is_taken[match] &&
            (!strcmp(name, theirs) || names_find_exact(&scope->names, text_of(theirs)) < 0);
        if (is_match)
            is_taken[match] = true;
        add_united(planner, &united, name, scope_at(scope, place),
                   is_match ? scope_at(&side, (uint32_t)match) : NULL);
    }
    for (uint32_t place = 0; place < scope_count(&side) && planner_check(planner) == 0; place++)
        if (!is_taken[place])
            add_united(planner, &united, names_at(&side.names, place), NULL,
                       scope_at(&side, place));
    if (node)
        node->end_slot = plan_slot_count(planner->plan);
    planner_replace_scope(planner, &united);
}
