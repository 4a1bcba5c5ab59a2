#include "engine/query/expr.h"

#include <strings.h>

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
    if (expr)
        expr_list_add(&expr->args, arg, arena);
    return arena->failed ? NULL : expr;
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

const struct function *function_find(struct text name)
{
    static const struct function functions[] = {
        {"len", OP_LEN, 1, 1, "s"},
        {"lower", OP_LOWER, 1, 1, "s"},
        {"upper", OP_UPPER, 1, 1, "s"},
        {"trim", OP_TRIM, 1, 1, "s"},
        {"substr", OP_SUBSTR, 2, 3, "s,from[,count]"},
        {"replace", OP_REPLACE, 3, 3, "s,old,new"},
        {"concat", OP_CONCAT, 1, UINT32_MAX, "a,b,..."},
        {"contains", OP_CONTAINS, 2, 2, "s,t"},
        {"starts", OP_STARTS, 2, 2, "s,t"},
        {"ends", OP_ENDS, 2, 2, "s,t"},
        {"split", OP_SPLIT, 1, 2, "s[,regex]"},
        {"extract", OP_EXTRACT, 2, 2, "s,regex"},
        {"abs", OP_ABS, 1, 1, "x"},
        {"floor", OP_FLOOR, 1, 1, "x"},
        {"ceil", OP_CEIL, 1, 1, "x"},
        {"round", OP_ROUND, 1, 2, "x[,digits]"},
        {"num", OP_NUM, 1, 1, "x"},
        {"if", OP_IF, 3, 3, "condition,a,b"},
        {"coalesce", OP_COALESCE, 1, UINT32_MAX, "a,b,..."},
        {"missing", OP_MISSING, 1, 1, "x"},
        {"in", OP_IN, 2, UINT32_MAX, "x,a,b,..."},
        {"time", OP_TIME, 1, 2, "x[,format]"},
        {"date", OP_DATE, 1, 1, "x"},
        {"year", OP_YEAR, 1, 1, "x"},
        {"month", OP_MONTH, 1, 1, "x"},
        {"day", OP_DAY, 1, 1, "x"},
        {"hour", OP_HOUR, 1, 1, "x"},
        {"epoch", OP_EPOCH, 1, 1, "x"},
        {"trunc", OP_TRUNC, 2, 2, "x,\"hour\""},
        {"count", OP_COUNT, 0, 1, "[x]"},
        {"sum", OP_SUM, 1, 1, "x"},
        {"avg", OP_AVG, 1, 1, "x"},
        {"stddev", OP_STDDEV, 1, 1, "x"},
        {"min", OP_MIN, 1, 1, "x"},
        {"max", OP_MAX, 1, 1, "x"},
        {"first", OP_FIRST, 1, 1, "x"},
        {"last", OP_LAST, 1, 1, "x"},
        {"count_distinct", OP_COUNT_DISTINCT, 1, 1, "x"},
        {"median", OP_MEDIAN, 1, 1, "x"},
        {"quantile", OP_QUANTILE, 2, 2, "x,0.95"},
    };
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strlen(functions[i].name) == name.size &&
            !strncasecmp(functions[i].name, name.data, name.size))
            return &functions[i];
    return NULL;
}
