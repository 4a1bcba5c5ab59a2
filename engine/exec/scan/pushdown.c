#include "engine/exec/scan/pushdown.h"
#include "engine/expr/compare.h"

/* A format takes a date for its whole day, but knows no other period, and no truth value. */
static bool can_describe(const struct expr *literal)
{
    struct value value = literal->value;
    return literal->op == OP_LITERAL && value.type != VALUE_CLOCK && !literal_is_local(literal) &&
           (!literal->is_period || literal->period_end - literal->period_begin == SECONDS_PER_DAY ||
            value_is_number(value)) &&
           !(value.type == VALUE_STRING && literal_takes_truths(literal));
}

static bool describe(const struct expr *expr, uint32_t first_slot,
                     const struct column_map *column_map, struct condition *out)
{
    if (!op_has(expr->op, IS_COMPARISON))
        return false;
    const struct expr *left = expr->args.items[0], *right = expr->args.items[1];
    if (left->op != OP_SLOT || !can_describe(right))
        return false;
    for (uint32_t column = 0; column < column_map->width; column++) {
        if (first_slot + column_map->slots[column] == left->slot) {
            *out = (struct condition){column, comparison_accepts(expr->op), right->value};
            return true;
        }
    }
    return false;
}

/* A row that one condition drops raises no error from the others, so any subset is safe. */
struct conditions pushdown_conditions(const struct pipeline *pipeline,
                                      const struct column_map *column_map, struct arena *arena)
{
    const struct plan *plan = pipeline->plan;
    SCOPED_BUFFER nodes = {0};
    SCOPED_BUFFER found = {0};
    route_list_nodes(plan, pipeline->route, &nodes);
    for (size_t place = 0; place < BUFFER_COUNT(&nodes, struct plan_node *); place++) {
        const struct plan_node *node = BUFFER_ITEMS(&nodes, struct plan_node *)[place];
        if (node->kind != PLAN_FILTER)
            break;
        for (uint32_t i = 0; i < node->keys.count; i++) {
            const struct expr *expr = node->keys.items[i];
            struct condition condition;
            if (expr->op == OP_SLOT && plan_slot(plan, expr->slot)->filter)
                expr = plan_slot(plan, expr->slot)->definition;
            if (describe(expr, plan_node(plan, pipeline->route.source)->first_slot, column_map,
                         &condition))
                buffer_append(&found, &condition, sizeof condition);
        }
    }
    const void *items = arena_copy(arena, buffer_text(&found));
    return (struct conditions){items, items ? (uint32_t)BUFFER_COUNT(&found, struct condition) : 0};
}
