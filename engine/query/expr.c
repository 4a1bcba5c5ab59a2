#include "engine/query/expr.h"

#include "engine/values/encoding.h"

struct expr *expr_new(struct arena *arena, enum op op, struct text source)
{
    struct expr *expr = arena_alloc(arena, sizeof *expr);
    if (expr)
        *expr = (struct expr){.op = op, .source = source};
    return expr;
}

struct expr *expr_wrap(struct arena *arena, enum op op, struct expr *arg)
{
    struct expr *expr = arg ? expr_new(arena, op, arg->source) : NULL;
    if (expr) {
        expr_list_add(&expr->args, arg, arena);
        expr->dialects = arg->dialects;
    }
    return arena->failed ? NULL : expr;
}

struct expr *expr_literal(struct arena *arena, struct value value)
{
    struct expr *expr = expr_new(arena, OP_LITERAL, text_of(""));
    if (expr)
        expr->value = value;
    return expr;
}

struct expr *expr_call(struct arena *arena, enum op op, struct expr *const *args, size_t count)
{
    struct expr *call = expr_wrap(arena, op, args[0]);
    for (size_t i = 1; call && i < count; i++) {
        if (!args[i])
            return NULL;
        expr_list_add(&call->args, args[i], arena);
        call->dialects |= args[i]->dialects;
        call->depth = MAX(call->depth, args[i]->depth + 1);
    }
    return arena->failed ? NULL : call;
}

void expr_list_add(struct expr_list *list, struct expr *expr, struct arena *arena)
{
    bool is_full = !(list->count & (list->count - 1));
    if (is_full) {
        struct expr **items = ARENA_NEW(arena, struct expr *, MAX((size_t)list->count * 2, 1));
        if (!items)
            return;
        for (uint32_t i = 0; i < list->count; i++)
            items[i] = list->items[i];
        list->items = items;
    }
    if (expr)
        list->items[list->count++] = expr;
}

struct expr *expr_as_scalar(struct arena *arena, struct expr *expr)
{
    struct expr *scalar =
        expr && expr->dialects & DIALECT_ELEMENT ? expr_wrap(arena, OP_AS_SCALAR, expr) : NULL;
    if (!scalar)
        return expr;
    scalar->dialects = expr->dialects & ~DIALECT_ELEMENT;
    return scalar;
}

void expr_append_settings(const struct expr *expr, struct buffer *out)
{
    /* Unlike 'true', a bare true matches in any case. An encoded clock reading has no dialect. */
    int64_t facts[] = {expr->op,
                       expr->op == OP_LITERAL && expr->name,
                       expr->value.dialect,
                       expr->has_duration,
                       expr->period_begin,
                       expr->period_end,
                       expr->year,
                       expr->interval,
                       (int64_t)zone_digest(expr->zone)};
    buffer_append(out, facts, sizeof facts);
    value_append(out, expr->value);
}
