/* Expression trees. The parser names columns; binding makes a copy that has slots instead. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/base/regex.h"
#include "engine/values/timestamp.h"
#include "engine/values/zone.h"

enum op {
    OP_LITERAL,
    OP_NAME,     /* before binding */
    OP_SLOT,     /* after binding */
    OP_CONSTANT, /* a column whose value is the same for a whole file */
    OP_MEMBER,   /* a.b and a[0] */
    OP_POSITION, /* the planner's: a number that rises from row to row, and differs between runs */
    OP_ROW_HASH, /* the planner's: a hash of its argument, or else of the row's origin */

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
    OP_IN,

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
    OP_SQRT,
    OP_EXP,
    OP_LN,
    OP_LOG10,
    OP_POW,
    OP_LEAST,
    OP_GREATEST,
    OP_NUM,
    OP_TEXT,
    OP_AS_SCALAR,  /* the planner's: the text of an XML element that has attributes too */
    OP_AS_NUMBER,  /* what a sum needs */
    OP_AS_ORDERED, /* what a sort needs */
    OP_AS_EXTREME, /* the same, but a time keeps its text */
    OP_AS_KEY,     /* what a key needs, if its files' dialects differ */
    OP_AS_GROUP,   /* what the order of groups needs */
    OP_AS_TIME,    /* what fill: and moving() need; a date stays one */
    OP_AS_LOCAL,   /* under read:zone=: text that is a time with no zone, as a time */
    OP_AS_PRINTED, /* after zone: a time as text */
    OP_LABEL,      /* for pivot: a name's place among the labels */
    OP_CELL,       /* one of the values that OP_CELLS has gathered */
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
    OP_WEEKDAY,
    OP_HOUR,
    OP_MINUTE,
    OP_EPOCH,
    OP_TRUNC,
    OP_FORMAT_TIME,
    OP_NOW, /* these two are literals once they are parsed */
    OP_TODAY,

    OP_PREV,
    OP_NEXT,
    OP_ROW,
    OP_RANK,
    OP_DENSE_RANK,
    OP_CARRY,
    OP_RUNNING,
    OP_MOVING,

    OP_COUNT,
    OP_SUM,
    OP_AVG,
    OP_STDDEV,
    OP_VAR,
    OP_CORR,
    OP_MIN,
    OP_MAX,
    OP_ARG_MIN,
    OP_ARG_MAX,
    OP_LIST,
    OP_CELLS, /* for pivot: the values of a row, by their labels */
    OP_FIRST,
    OP_LAST,
    OP_COUNT_DISTINCT,
    OP_MEDIAN,
    OP_QUANTILE,
};

enum { OP_KINDS = OP_QUANTILE + 1 };

enum op_trait {
    IS_COMPARISON = 1 << 0,
    IS_ORDERING = 1 << 1, /* a comparison that tells less from greater */
    IS_AGGREGATE = 1 << 2,
    GIVES_NUMBER = 1 << 3,
    PASSES_TEXT = 1 << 4,   /* its result is spelled as its first argument is */
    HAS_SETTING = 1 << 5,   /* a second argument must be a literal, and moves into the node */
    TAKES_MISSING = 1 << 6, /* it may have a value although an argument has none */
    TAKES_NUMBERS = 1 << 7, /* an aggregate that needs numbers */
    SEES_ORDER = 1 << 8,    /* it depends on the order of rows */
    TAKES_WHOLE = 1 << 9,   /* an XML element, and not just its text */
    TAKES_TEXT = 1 << 10,   /* the characters of its arguments */
    TAKES_TIME = 1 << 11,
    IS_WINDOW = 1 << 12, /* it looks at other rows, and is no aggregate */
};

struct function {
    const char *name; /* NULL for an operator, or one of the planner's */
    uint32_t min_args, max_args;
    const char *usage;
    unsigned traits;
};

extern const struct function FUNCTIONS[OP_KINDS];

static inline bool op_has(enum op op, unsigned trait)
{
    return FUNCTIONS[op].traits & trait;
}

/* False if no function has that name. */
bool function_find(struct text name, enum op *out);

/* Beside the dialects of an expression's files, or'ed together: some file leaves this open. */
enum { SOME_OPEN_MARK = 1 << 12, SOME_OPEN_ORDER = 1 << 13 };

struct expr_list {
    struct expr **items;
    uint32_t count;
};

/* The names of a pivot's columns, in key order. */
struct labels {
    uint32_t count;
    const char **names;
    struct text *keys; /* as key_append() gives them */
};

struct expr {
    enum op op;
    struct expr_list args;
    struct text source; /* as written, for messages and default names */
    /* A literal; a member's key or index; a time format or unit; a quantile's fraction;
     * a window's distance or width. */
    struct value value;
    const char *name;     /* a column's; for a literal, the bare word that it was written as */
    const char *unfilled; /* of a literal that is text: with any {NAME} still in it */
    const struct regex *regex;
    const struct literal_set *choices; /* of an in() whose choices are all of one kind */
    /* A literal such as 2026-01, which stands for all the seconds from its first up to this. */
    bool is_period;
    int64_t period_begin, period_end;
    int year;          /* for a time format that has none */
    bool has_duration; /* it is a duration such as 1d, or is computed from one */
    bool is_of_clock;  /* a literal that now() or today() gave */
    int64_t interval;  /* the seconds of a trunc() to a duration */
    const struct zone *zone;
    const struct labels *labels;

    /* The rest are set once it is bound. */
    uint32_t slot;
    uint32_t table;    /* which of the query's tables a slot belongs to */
    uint32_t place;    /* from 1, for a slot that a later node than the scan makes */
    unsigned dialects; /* of all the text that it may give, or'ed together */
    uint32_t depth;    /* counting the expressions of the columns that it names */
    int first_month;   /* of a source's column, as in struct source_columns, or of time() on one */
    struct expr *as_written; /* of an OP_AS_LOCAL, or a slot that is one: the text that it reads */
    uint32_t uses;
    uint32_t memo; /* from 1, if it is used more than once: its place among a frame's results */
    struct expr *shared; /* the one of all equal expressions that the plan keeps */
};

/* These set arena->failed when memory runs out, and accept the NULL that they then return. */
struct expr *expr_new(struct arena *arena, enum op op, struct text source);
struct expr *expr_wrap(struct arena *arena, enum op op, struct expr *arg);
struct expr *expr_literal(struct arena *arena, struct value value);
/* A call with those arguments, of which there is at least one. */
#define EXPR_CALL(arena, op, ...)                                                                  \
    expr_call(arena, op, (struct expr *[]){__VA_ARGS__}, COUNT_OF(((struct expr *[]){__VA_ARGS__})))
struct expr *expr_call(struct arena *arena, enum op op, struct expr *const *args, size_t count);
/* For where a number, a time, a key or a text is needed. */
struct expr *expr_as_scalar(struct arena *arena, struct expr *expr);
/* Appends all that decides its values, but for its arguments and its slot. */
void expr_append_settings(const struct expr *expr, struct buffer *out);
void expr_list_add(struct expr_list *list, struct expr *expr, struct arena *arena);

static inline bool expr_is_quoted(const struct expr *expr)
{
    return expr->op == OP_LITERAL && expr->value.type == VALUE_STRING;
}

/* The seconds that a period stands for, among dates or among times. */
static inline void period_bounds(const struct expr *literal, bool among_dates, int64_t *begin,
                                 int64_t *end)
{
    const struct zone *zone = among_dates ? NULL : literal->zone;
    *begin = zone_first_instant(zone, literal->period_begin);
    *end = zone_first_instant(zone, literal->period_end);
}

/* Whether a literal's meaning depends on the zone, and on whether it meets a date or a time. */
static inline bool literal_is_local(const struct expr *literal)
{
    return literal->zone && (literal->is_period || value_is_time(literal->value));
}
