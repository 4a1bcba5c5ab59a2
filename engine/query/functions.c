/* What the parser and the planner know of each operator and function. */
#include "engine/query/expr.h"

#include <strings.h>

#define ANY UINT32_MAX

const struct function FUNCTIONS[OP_KINDS] = {
    [OP_MEMBER] = {.traits = PASSES_TEXT | TAKES_WHOLE},
    [OP_EQUAL] = {.traits = IS_COMPARISON},
    [OP_NOT_EQUAL] = {.traits = IS_COMPARISON},
    [OP_LESS] = {.traits = IS_COMPARISON | IS_ORDERING},
    [OP_LESS_EQUAL] = {.traits = IS_COMPARISON | IS_ORDERING},
    [OP_GREATER] = {.traits = IS_COMPARISON | IS_ORDERING},
    [OP_GREATER_EQUAL] = {.traits = IS_COMPARISON | IS_ORDERING},
    [OP_AND] = {.traits = TAKES_MISSING},
    [OP_OR] = {.traits = TAKES_MISSING},
    [OP_ADD] = {.traits = GIVES_NUMBER},
    [OP_SUBTRACT] = {.traits = GIVES_NUMBER},
    [OP_MULTIPLY] = {.traits = GIVES_NUMBER},
    [OP_DIVIDE] = {.traits = GIVES_NUMBER},
    [OP_MODULO] = {.traits = GIVES_NUMBER},
    [OP_NEGATE] = {.traits = GIVES_NUMBER},

    [OP_IF] = {"if", 3, 3, "condition,a,b", TAKES_MISSING | TAKES_WHOLE},
    [OP_COALESCE] = {"coalesce", 1, ANY, "a,b,...", TAKES_MISSING | TAKES_WHOLE},
    [OP_MISSING] = {"missing", 1, 1, "x", TAKES_MISSING | TAKES_WHOLE},
    [OP_IN] = {"in", 2, ANY, "x,a,b,...", TAKES_MISSING},
    [OP_ABS] = {"abs", 1, 1, "x", GIVES_NUMBER},
    [OP_FLOOR] = {"floor", 1, 1, "x", GIVES_NUMBER},
    [OP_CEIL] = {"ceil", 1, 1, "x", GIVES_NUMBER},
    [OP_ROUND] = {"round", 1, 2, "x[,digits]", GIVES_NUMBER},
    [OP_NUM] = {"num", 1, 1, "x", GIVES_NUMBER},
    [OP_TEXT] = {"text", 1, 1, "x", TAKES_WHOLE},
    [OP_LEN] = {"len", 1, 1, "s", GIVES_NUMBER | TAKES_WHOLE},
    [OP_LOWER] = {"lower", 1, 1, "s", PASSES_TEXT},
    [OP_UPPER] = {"upper", 1, 1, "s", PASSES_TEXT},
    [OP_TRIM] = {"trim", 1, 1, "s", PASSES_TEXT},
    [OP_SUBSTR] = {"substr", 2, 3, "s,from[,count]", PASSES_TEXT},
    [OP_REPLACE] = {"replace", 3, 3, "s,old,new", PASSES_TEXT},
    [OP_CONCAT] = {"concat", 1, ANY, "a,b,...", PASSES_TEXT | TAKES_MISSING},
    [OP_CONTAINS] = {"contains", 2, 2, "s,t", 0},
    [OP_STARTS] = {"starts", 2, 2, "s,t", 0},
    [OP_ENDS] = {"ends", 2, 2, "s,t", 0},
    [OP_SPLIT] = {"split", 1, 2, "s[,regex]", PASSES_TEXT | HAS_SETTING},
    [OP_EXTRACT] = {"extract", 2, 2, "s,regex", PASSES_TEXT | HAS_SETTING},
    [OP_TIME] = {"time", 1, 2, "x[,format]", HAS_SETTING},
    [OP_DATE] = {"date", 1, 1, "x", 0},
    [OP_YEAR] = {"year", 1, 1, "x", GIVES_NUMBER},
    [OP_MONTH] = {"month", 1, 1, "x", GIVES_NUMBER},
    [OP_DAY] = {"day", 1, 1, "x", GIVES_NUMBER},
    [OP_HOUR] = {"hour", 1, 1, "x", GIVES_NUMBER},
    [OP_EPOCH] = {"epoch", 1, 1, "x", GIVES_NUMBER},
    [OP_TRUNC] = {"trunc", 2, 2, "x,\"hour\"", HAS_SETTING},

    [OP_COUNT] = {"count", 0, 1, "[x]", IS_AGGREGATE | TAKES_WHOLE},
    [OP_SUM] = {"sum", 1, 1, "x", IS_AGGREGATE | TAKES_NUMBERS},
    [OP_AVG] = {"avg", 1, 1, "x", IS_AGGREGATE | TAKES_NUMBERS},
    [OP_STDDEV] = {"stddev", 1, 1, "x", IS_AGGREGATE | TAKES_NUMBERS},
    [OP_CORR] = {"corr", 2, 2, "x,y", IS_AGGREGATE | TAKES_NUMBERS},
    [OP_MIN] = {"min", 1, 1, "x", IS_AGGREGATE | PASSES_TEXT},
    [OP_MAX] = {"max", 1, 1, "x", IS_AGGREGATE | PASSES_TEXT},
    [OP_FIRST] = {"first", 1, 1, "x", IS_AGGREGATE | TAKES_WHOLE | PASSES_TEXT | SEES_ORDER},
    [OP_LAST] = {"last", 1, 1, "x", IS_AGGREGATE | TAKES_WHOLE | PASSES_TEXT | SEES_ORDER},
    [OP_COUNT_DISTINCT] = {"count_distinct", 1, 1, "x", IS_AGGREGATE},
    [OP_MEDIAN] = {"median", 1, 1, "x", IS_AGGREGATE | TAKES_NUMBERS},
    [OP_QUANTILE] = {"quantile", 2, 2, "x,0.95", IS_AGGREGATE | TAKES_NUMBERS | HAS_SETTING},
};

bool function_find(struct text name, enum op *out)
{
    for (int op = 0; op < OP_KINDS; op++) {
        const char *own = FUNCTIONS[op].name;
        if (own && strlen(own) == name.size && !strncasecmp(own, name.data, name.size)) {
            *out = (enum op)op;
            return true;
        }
    }
    return false;
}
