/* Expression trees. The parser names columns; binding makes a copy that has slots instead. */
#pragma once

#include "engine/base/regex.h"
#include "engine/values/timestamp.h"

enum op {
    OP_LITERAL,
    OP_NAME,     /* before binding */
    OP_SLOT,     /* after binding */
    OP_CONSTANT, /* a column whose value is the same for a whole file */
    OP_MEMBER,   /* a.b and a[0] */

    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_AND,
    OP_OR,
    OP_NOT,
    OP_IF,
    OP_COALESCE,
    OP_MISSING,
    OP_IN, /* the parser turns it into comparisons */

    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_MODULO,
    OP_NEGATE,
    OP_ABS,
    OP_FLOOR,
    OP_CEIL,
    OP_ROUND,
    OP_NUM,
    OP_AS_NUMBER,  /* the planner's: what a sum needs */
    OP_AS_ORDERED, /* what a sort needs */
    OP_AS_EXTREME, /* the same, but a time keeps its text */

    OP_MATCH,
    OP_LEN,
    OP_LOWER,
    OP_UPPER,
    OP_TRIM,
    OP_SUBSTR,
    OP_REPLACE,
    OP_CONCAT,
    OP_CONTAINS,
    OP_STARTS,
    OP_ENDS,
    OP_SPLIT,
    OP_EXTRACT,

    OP_TIME,
    OP_DATE,
    OP_YEAR,
    OP_MONTH,
    OP_DAY,
    OP_HOUR,
    OP_EPOCH,
    OP_TRUNC,

    OP_COUNT,
    OP_SUM,
    OP_AVG,
    OP_STDDEV,
    OP_MIN,
    OP_MAX,
    OP_FIRST,
    OP_LAST,
    OP_COUNT_DISTINCT,
    OP_MEDIAN,
    OP_QUANTILE,
};

struct expr_list {
    struct expr **items;
    uint32_t count;
};

struct expr {
    enum op op;
    struct expr_list args;
    struct text source; /* as written, for messages and default names */
    /* A literal; a member's key or index; a time format or unit; a quantile's fraction. */
    struct value value;
    const char *name; /* a column's; for a literal, the bare word that it was written as */
    uint32_t slot;
    unsigned dialect; /* once bound: how all of its text is spelled, for ordering groups */
    const struct regex *regex;
};

static inline bool op_is_comparison(enum op op)
{
    return op >= OP_EQUAL && op <= OP_GREATER_EQUAL;
}

static inline bool op_is_aggregate(enum op op)
{
    return op >= OP_COUNT;
}

/* Whether an aggregate needs all of a group's values in order. */
static inline bool op_is_holistic(enum op op)
{
    return op >= OP_COUNT_DISTINCT;
}

/* These set arena->failed when memory runs out, and accept the NULL that they then return. */
struct expr *expr_new(struct arena *arena, enum op op, struct text source);
struct expr *expr_wrap(struct arena *arena, enum op op, struct expr *arg);
void expr_list_add(struct expr_list *list, struct expr *expr, struct arena *arena);

struct function {
    const char *name;
    enum op op;
    uint32_t min_args, max_args;
    const char *usage;
};
const struct function *function_find(struct text name);
