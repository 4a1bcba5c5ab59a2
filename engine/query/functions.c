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
    [OP_MATCH] = {.traits = TAKES_TEXT},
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
    [OP_SQRT] = {"sqrt", 1, 1, "x", GIVES_NUMBER},
    [OP_EXP] = {"exp", 1, 1, "x", GIVES_NUMBER},
    [OP_LN] = {"ln", 1, 1, "x", GIVES_NUMBER},
    [OP_LOG10] = {"log10", 1, 1, "x", GIVES_NUMBER},
    [OP_POW] = {"pow", 2, 2, "x,y", GIVES_NUMBER},
    [OP_LEAST] = {"least", 1, ANY, "a,b,...", TAKES_MISSING},
    [OP_GREATEST] = {"greatest", 1, ANY, "a,b,...", TAKES_MISSING},
    [OP_NUM] = {"num", 1, 1, "x", GIVES_NUMBER},
    [OP_TEXT] = {"text", 1, 1, "x", TAKES_WHOLE | TAKES_TEXT},
    [OP_LEN] = {"len", 1, 1, "s", GIVES_NUMBER | TAKES_WHOLE | TAKES_TEXT},
    [OP_LOWER] = {"lower", 1, 1, "s", PASSES_TEXT | TAKES_TEXT},
    [OP_UPPER] = {"upper", 1, 1, "s", PASSES_TEXT | TAKES_TEXT},
    [OP_TRIM] = {"trim", 1, 1, "s", PASSES_TEXT | TAKES_TEXT},
    [OP_SUBSTR] = {"substr", 2, 3, "s,from[,count]", PASSES_TEXT | TAKES_TEXT},
    [OP_REPLACE] = {"replace", 3, 3, "s,old,new", PASSES_TEXT | TAKES_TEXT},
    [OP_CONCAT] = {"concat", 1, ANY, "a,b,...", PASSES_TEXT | TAKES_MISSING | TAKES_TEXT},
    [OP_CONTAINS] = {"contains", 2, 2, "s,t", TAKES_TEXT},
    [OP_STARTS] = {"starts", 2, 2, "s,t", TAKES_TEXT},
    [OP_ENDS] = {"ends", 2, 2, "s,t", TAKES_TEXT},
    [OP_SPLIT] = {"split", 1, 2, "s[,regex]", PASSES_TEXT | HAS_SETTING | TAKES_TEXT},
    [OP_EXTRACT] = {"extract", 2, 2, "s,regex", PASSES_TEXT | HAS_SETTING | TAKES_TEXT},
    [OP_TIME] = {"time", 1, 2, "x[,format]", HAS_SETTING | TAKES_TIME},
    [OP_DATE] = {"date", 1, 1, "x", TAKES_TIME},
    [OP_YEAR] = {"year", 1, 1, "x", GIVES_NUMBER | TAKES_TIME},
    [OP_MONTH] = {"month", 1, 1, "x", GIVES_NUMBER | TAKES_TIME},
    [OP_DAY] = {"day", 1, 1, "x", GIVES_NUMBER | TAKES_TIME},
    [OP_WEEKDAY] = {"weekday", 1, 1, "x", GIVES_NUMBER | TAKES_TIME},
    [OP_HOUR] = {"hour", 1, 1, "x", GIVES_NUMBER | TAKES_TIME},
    [OP_MINUTE] = {"minute", 1, 1, "x", GIVES_NUMBER | TAKES_TIME},
    [OP_EPOCH] = {"epoch", 1, 1, "x", GIVES_NUMBER | TAKES_TIME},
    [OP_TRUNC] = {"trunc", 2, 2, "x,\"hour\"", HAS_SETTING | TAKES_TIME},
    [OP_FORMAT_TIME] = {"format_time", 2, 2, "x,format", HAS_SETTING | TAKES_TIME},
    [OP_NOW] = {"now", 0, 0, "", 0},
    [OP_TODAY] = {"today", 0, 0, "", 0},

    [OP_PREV] = {"prev", 1, 2, "x[,n]", IS_WINDOW | SEES_ORDER | HAS_SETTING},
    [OP_NEXT] = {"next", 1, 2, "x[,n]", IS_WINDOW | SEES_ORDER | HAS_SETTING},
    [OP_ROW] = {"row", 0, 0, "", IS_WINDOW | SEES_ORDER},
    [OP_RANK] = {"rank", 1, 1, "x", IS_WINDOW},
    [OP_DENSE_RANK] = {"dense_rank", 1, 1, "x", IS_WINDOW},
    [OP_CARRY] = {"carry", 1, 1, "x", IS_WINDOW | SEES_ORDER},
    [OP_RUNNING] = {"running", 1, 1, "sum(x)", IS_WINDOW | SEES_ORDER},
    [OP_MOVING] = {"moving", 2, 3, "avg(x),10) or moving(avg(x),5m,ts",
                   IS_WINDOW | SEES_ORDER | HAS_SETTING},

    [OP_COUNT] = {"count", 0, 1, "[x]", IS_AGGREGATE | TAKES_WHOLE},
    [OP_SUM] = {"sum", 1, 1, "x", IS_AGGREGATE | TAKES_NUMBERS},
    [OP_AVG] = {"avg", 1, 1, "x", IS_AGGREGATE | TAKES_NUMBERS},
    [OP_STDDEV] = {"stddev", 1, 1, "x", IS_AGGREGATE | TAKES_NUMBERS},
    [OP_VAR] = {"var", 1, 1, "x", IS_AGGREGATE | TAKES_NUMBERS},
    [OP_CORR] = {"corr", 2, 2, "x,y", IS_AGGREGATE | TAKES_NUMBERS},
    [OP_MIN] = {"min", 1, 1, "x", IS_AGGREGATE | PASSES_TEXT},
    [OP_MAX] = {"max", 1, 1, "x", IS_AGGREGATE | PASSES_TEXT},
    [OP_ARG_MIN] = {"arg_min", 2, 2, "x,by", IS_AGGREGATE | TAKES_WHOLE | PASSES_TEXT | SEES_ORDER},
    [OP_ARG_MAX] = {"arg_max", 2, 2, "x,by", IS_AGGREGATE | TAKES_WHOLE | PASSES_TEXT | SEES_ORDER},
    [OP_LIST] = {"list", 1, 1, "x", IS_AGGREGATE | PASSES_TEXT | SEES_ORDER},
    [OP_CELLS] = {.traits = IS_AGGREGATE},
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
