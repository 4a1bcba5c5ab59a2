#include "engine/query/rewrite.h"

#include "engine/query/planner.h"

#define EXPANDS .carries_rows = true, .lets_filters_pass = true, .expands = true, .is_by_task = true

const struct node_traits NODE_TRAITS[] = {
    [PLAN_SCAN] = {"scan", "reading", .is_by_task = true},
    [PLAN_FILTER] = {"filter", .lets_filters_pass = true, .is_by_task = true},
    [PLAN_KEY_FILTER] = {"key filter", .lets_filters_pass = true, .is_by_task = true},
    [PLAN_HEAD] = {"head", .sees_order = true},
    [PLAN_EXPLODE] = {"explode", EXPANDS},
    [PLAN_UNPIVOT] = {"unpivot", EXPANDS},
    [PLAN_FILL] = {"fill", EXPANDS},
    [PLAN_JOIN] = {"join", "joining", EXPANDS},
    [PLAN_ASOF_JOIN] = {"as-of join", "joining", .ends_pipeline = true, .carries_rows = true,
                        .lets_filters_pass = true},
    [PLAN_UNION] = {"union", "uniting", .ends_pipeline = true},
    [PLAN_WINDOW] = {"window", "computing windows", .ends_pipeline = true, .carries_rows = true},
    [PLAN_GROUP] = {"group", "grouping", .ends_pipeline = true, .is_by_task = true},
    [PLAN_SORT] = {"sort", "sorting", .ends_pipeline = true, .carries_rows = true,
                   .lets_filters_pass = true, .is_by_task = true},
    [PLAN_LIMIT_BY] = {"limit by", "picking", .ends_pipeline = true, .carries_rows = true,
                       .sees_order = true},
};

struct plan_node *plan_insert_node(struct plan *plan, struct plan_node **link, enum plan_kind kind,
                                   const char *text)
{
    struct plan_node *node = arena_alloc(&plan->arena, sizeof *node), *input = *link;
    if (!node)
        return NULL;
    *node = (struct plan_node){.kind = kind,
                               .text = text,
                               .input = input,
                               .first_slot = input->end_slot,
                               .end_slot = input->end_slot,
                               .skips_bad = input->skips_bad,
                               .limit = NO_LIMIT};
    return *link = node;
}

static void widen(const struct plan *plan, const struct expr *expr, uint32_t end_slot, bool *seen,
                  struct slot_span *span)
{
    for (uint32_t i = 0; i < expr->args.count; i++)
        widen(plan, expr->args.items[i], end_slot, seen, span);
    if (expr->op != OP_SLOT || seen[expr->slot])
        return;
    seen[expr->slot] = true;
    const struct expr *definition = plan_slot(plan, expr->slot)->definition;
    if (definition && expr->slot >= end_slot) {
        widen(plan, definition, end_slot, seen, span);
    } else {
        span->low = MIN(span->low, expr->slot);
        span->high = MAX(span->high, expr->slot);
    }
}

struct slot_span expr_span(struct plan *plan, const struct expr *expr, uint32_t end_slot)
{
    struct arena mark = plan->arena;
    struct slot_span span = {UINT32_MAX, 0};
    bool *seen = ARENA_NEW(&plan->arena, bool, plan_slot_count(plan));
    if (seen)
        widen(plan, expr, end_slot, seen, &span);
    arena_rewind(&plan->arena, &mark);
    return seen ? span : (struct slot_span){0, UINT32_MAX};
}

struct plan_node **node_pass_filter(struct plan_node *node, struct slot_span span)
{
    if (!NODE_TRAITS[node->kind].lets_filters_pass || node->limit != NO_LIMIT ||
        node->keeps_unmatched_side)
        return NULL;
    if (span.high < node->first_slot || node->first_slot == node->end_slot)
        return &node->input;
    bool is_of_side = node->side && span.low >= node->first_slot && span.high < node->end_slot;
    return is_of_side && !node->keeps_unmatched ? &node->side : NULL;
}

/* Rows that a filter is about to drop need not be sorted back into their order. */
static void note_filters(struct plan *plan)
{
    const struct plan_node *filter = NULL;
    for (uint32_t number = 0; number < plan_node_count(plan); number++) {
        struct plan_node *node = BUFFER_ITEMS(&plan->nodes, struct plan_node *)[number];
        bool is_extender = node->kind == PLAN_WINDOW || node->kind == PLAN_ASOF_JOIN;
        node->filter = is_extender && !node->loses_order ? filter : NULL;
        plan->has_moved_filters |= node->filter != NULL;
        filter = node->kind != PLAN_FILTER ? NULL : filter ?: node;
    }
}

int plan_prepare(struct plan *plan, unsigned goal, struct error *err)
{
    /* Under read:bad=skip a bad value leaves its row out, so even a count needs every value. */
    bool wants_columns = plan->wants_columns = goal & WANTS_ROWS || plan->root->skips_bad;
    const struct expr_list none = {0}, *wanted = wants_columns ? &plan->columns : &none;
    if (!(goal & AS_WRITTEN))
        plan_push_filters(plan);
    if (!plan->arena.failed)
        plan_find_live_slots(plan, wanted, false);
    if (!plan->arena.failed)
        plan_rewrite_order(plan, goal);
    if (!plan->arena.failed && !(goal & AS_WRITTEN))
        plan_add_key_filters(plan);
    if (!plan->arena.failed)
        plan_find_live_slots(plan, wanted, true);
    if (!plan->arena.failed && !(goal & AS_WRITTEN))
        note_filters(plan);
    if (!plan->arena.failed)
        plan_share_exprs(plan, wants_columns);
    return plan->arena.failed ? error_no_memory(err) : 0;
}
