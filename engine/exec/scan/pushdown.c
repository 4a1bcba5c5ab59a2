#include "engine/exec/scan/pushdown.h"

static bool describe(const struct expr *expr, const struct column_map *column_map,
                     struct condition *out)
{
    static const unsigned passes[] = {
        [OP_EQUAL] = PASSES_SAME,      [OP_NOT_EQUAL] = PASSES_LESS | PASSES_GREATER,
        [OP_LESS] = PASSES_LESS,       [OP_LESS_EQUAL] = PASSES_LESS | PASSES_SAME,
        [OP_GREATER] = PASSES_GREATER, [OP_GREATER_EQUAL] = PASSES_GREATER | PASSES_SAME,
    };
    if (!op_is_comparison(expr->op))
        return false;
    const struct expr *left = expr->args.items[0], *right = expr->args.items[1];
    if (left->op != OP_SLOT || right->op != OP_LITERAL)
        return false;
    for (uint32_t column = 0; column < names_count(&column_map->file_schema.columns); column++) {
        if (column_map->slots[column] == left->slot) {
            *out = (struct condition){column, passes[expr->op], right->value};
            return true;
        }
    }
    return false;
}

/* A row that one condition drops raises no error from the others, so any subset is safe. */
struct conditions pushdown_conditions(const struct plan *plan, const struct column_map *column_map,
                                      struct arena *arena)
{
    const struct stage *first = plan->first;
    if (!first || first->kind != STAGE_FILTER)
        return (struct conditions){0};
    struct condition *items = ARENA_NEW(arena, struct condition, first->keys.count);
    uint32_t count = 0;
    for (uint32_t i = 0; items && i < first->keys.count; i++)
        count += describe(first->keys.items[i], column_map, &items[count]);
    return (struct conditions){items, count};
}
