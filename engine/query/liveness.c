/* Works down from the result to find the slots that are needed, so that no node keeps others. */
#include "engine/query/rewrite.h"

struct liveness {
    struct plan *plan;
    bool is_final;
    struct arena scratch;
};

/* Of the slots at one place in the tree: needed there, or put down to those they come from. */
enum { LIVE = 1, RESOLVED = 2 };

/* Slots computed from `end_slot` on count as those that they are computed from. */
static void need(const struct plan *plan, const struct expr *expr, uint32_t end_slot, uint8_t *live)
{
    for (uint32_t i = 0; i < expr->args.count; i++)
        need(plan, expr->args.items[i], end_slot, live);
    if (expr->op != OP_SLOT || live[expr->slot] == RESOLVED)
        return;
    const struct slot *slot = plan_slot(plan, expr->slot);
    bool is_later = slot->definition && !slot->filter && expr->slot >= end_slot;
    live[expr->slot] = is_later ? RESOLVED : LIVE;
    if (is_later)
        need(plan, slot->definition, end_slot, live);
}

static void need_all(const struct plan *plan, const struct expr_list *exprs, uint8_t *live)
{
    for (uint32_t i = 0; i < exprs->count; i++)
        need(plan, exprs->items[i], UINT32_MAX, live);
}

/* Leaves just the slots that the node itself can give. */
static void resolve(const struct plan *plan, const struct plan_node *node, uint8_t *live)
{
    for (uint32_t number = plan_slot_count(plan); number--;) {
        const struct slot *slot = plan_slot(plan, number);
        if (live[number] == LIVE && slot->filter == node) {
            live[number] = RESOLVED;
            need(plan, slot->definition, node->end_slot, live);
        } else if (live[number] == LIVE) {
            need(plan, slot->reference, node->end_slot, live);
        }
    }
    for (uint32_t number = 0; number < plan_slot_count(plan); number++)
        live[number] &= LIVE;
}

static bool is_of_side(const struct plan *plan, const struct plan_node *join, uint32_t slot)
{
    const struct plan_node *filter = plan_slot(plan, slot)->filter;
    uint32_t place = filter ? filter->end_slot - 1 : slot;
    return place >= join->first_slot && place < join->end_slot;
}

/* Takes the slots that the node makes out of `live`. A window or a union makes only those. */
static void settle_outputs(struct plan_node *node, uint8_t *live)
{
    struct expr_list *lists[] = {&node->outputs, &node->aggregates, &node->keys, &node->side_keys};
    uint32_t kept = 0, count = node->outputs.count;
    bool is_aligned[] = {true, node->kind == PLAN_WINDOW, node->kind == PLAN_UNION,
                         node->kind == PLAN_UNION};
    bool may_drop = node->kind == PLAN_WINDOW || node->kind == PLAN_UNION;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t slot = node->outputs.items[i]->slot;
        for (size_t list = 0; list < COUNT_OF(lists); list++)
            if (is_aligned[list])
                lists[list]->items[kept] = lists[list]->items[i];
        kept += live[slot] || !may_drop;
        live[slot] = 0;
    }
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        lists[list]->count = is_aligned[list] ? kept : lists[list]->count;
}

/* Moves the other side's slots from `live` to `side_live`. */
static void list_carried(struct plan *plan, struct plan_node *node, uint8_t *live,
                         uint8_t *side_live)
{
    for (uint32_t slot = 0; slot < plan_slot_count(plan); slot++) {
        struct expr *reference = plan_slot(plan, slot)->reference;
        if (live[slot] && node->side && is_of_side(plan, node, slot)) {
            expr_list_add(&node->side_carried, reference, &plan->arena);
            side_live[slot] = LIVE;
            live[slot] = 0;
        } else if (live[slot]) {
            expr_list_add(&node->carried, reference, &plan->arena);
        }
    }
}

static void number_columns(uint32_t *columns, const struct expr_list *slots)
{
    for (uint32_t i = slots->count; i--;)
        columns[slots->items[i]->slot] = i;
}

static void map_columns(struct plan *plan, struct plan_node *node)
{
    size_t size = plan_slot_count(plan) * sizeof *node->columns;
    if (!(node->columns = arena_alloc(&plan->arena, size)))
        return;
    memset(node->columns, 0xff, size);
    const struct expr_list *from_parent =
        NODE_TRAITS[node->kind].expands ? join_input(node, false).carried : NULL;
    for (uint32_t i = 0; from_parent && i < from_parent->count; i++)
        node->columns[from_parent->items[i]->slot] = PARENT_COLUMN;
    if (node->kind == PLAN_SCAN)
        for (uint32_t i = 0; i < node->carried.count; i++)
            node->columns[node->carried.items[i]->slot] =
                node->carried.items[i]->slot - node->first_slot;
    else
        number_columns(node->columns, node->outputs.count ? &node->outputs
                                      : node->side        ? join_input(node, true).carried
                                                          : &node->carried);
}

static void visit(struct liveness *self, struct plan_node *node, uint8_t *live)
{
    struct plan *plan = self->plan;
    uint32_t count = plan_slot_count(plan);
    for (; node && !plan->arena.failed; node = node->input) {
        bool makes_all = node->kind == PLAN_GROUP || node->kind == PLAN_UNION;
        bool makes_batches =
            NODE_TRAITS[node->kind].carries_rows || node->kind == PLAN_SCAN || makes_all;
        uint8_t *side_live = node->side ? ARENA_NEW(&self->scratch, uint8_t, count) : NULL;
        plan->arena.failed |= self->scratch.failed;
        if (plan->arena.failed)
            return;
        if (node->kind == PLAN_FILTER)
            need_all(plan, &node->keys, live);
        if (makes_batches || node->is_lenient)
            resolve(plan, node, live);
        node->carried = node->side_carried = (struct expr_list){0};
        settle_outputs(node, live);
        if (makes_batches && !makes_all)
            list_carried(plan, node, live, side_live);
        if (self->is_final) {
            node->number = plan_node_count(plan);
            buffer_append(&plan->nodes, &node, sizeof(struct plan_node *));
            plan->arena.failed |= plan->nodes.failed;
        }
        if (self->is_final && makes_batches)
            map_columns(plan, node);
        if (makes_all)
            memset(live, 0, count);
        if (node->kind != PLAN_FILTER)
            need_all(plan, &node->keys, live);
        need_all(plan, &node->aggregates, live);
        if (node->rank)
            need(plan, node->rank, UINT32_MAX, live);
        if (node->side) {
            need_all(plan, &node->side_keys, side_live);
            visit(self, node->side, side_live);
        }
    }
}

void plan_find_live_slots(struct plan *plan, const struct expr_list *wanted, bool is_final)
{
    struct liveness self = {plan, is_final, {0}};
    uint8_t *live = ARENA_NEW(&self.scratch, uint8_t, plan_slot_count(plan));
    plan->arena.failed |= !live;
    if (live) {
        need_all(plan, wanted, live);
        visit(&self, plan->root, live);
    }
    arena_free(&self.scratch);
}
