/*
 * How operators and functions are implemented. Each has a rule, which says what it gives for any
 * values, one row at a time. Many also have a kernel, a plain loop over typed vectors, which leaves
 * to the rule whichever rows it cannot do.
 */
#pragma once

#include "engine/expr/eval.h"

/* A call whose arguments are evaluated. */
struct call {
    struct eval *eval;
    const struct expr *expr;
    uint32_t rows;
    const struct vector *const *vectors; /* for a kernel */
    struct value **args;                 /* for a rule, whose results replace args[0] */
};

struct implementation {
    /* Its odd rows are those for the rule, and need no cells. NULL leaves it all rows. */
    struct vector *(*kernel)(const struct call *call);
    void (*rule)(const struct call *call);
    bool drops_markers; /* from its arguments, before either */
    /* Instead of those, for one that evaluates its arguments itself, or needs no rule. */
    const struct vector *(*evaluate)(struct eval *eval, const struct expr *expr,
                                     struct selection rows);
};

extern const struct implementation IMPLEMENTATIONS[OP_KINDS];

/* Applies the expression's kernel and rule. */
const struct vector *call_apply(struct eval *eval, const struct expr *expr,
                                const struct vector *const *args, uint32_t rows);
/* A kernel's result: each row is odd if it is so in `a` or `b`, else missing if it is so there. */
struct vector *call_result(const struct call *call, enum value_type type, const struct vector *a,
                           const struct vector *b);
/* Leaves the rows whose byte is not 0 to the rule, unless they are missing. */
void call_leave_rows(struct vector *result, const uint8_t *are_left, uint32_t count);

enum { CALL_MAX_ARGS = 3 };
typedef struct value row_function(const struct call *call, const struct value *args);

/* Applies `function`, which is inlined, to each row that has no missing or failed argument. */
ALWAYS_INLINE void call_map(const struct call *call, row_function *function)
{
    uint32_t count = MIN(call->expr->args.count, CALL_MAX_ARGS);
    struct value *out = call->args[0];
    for (uint32_t row = 0; row < call->rows; row++) {
        struct value args[CALL_MAX_ARGS] = {out[row]};
        for (uint32_t i = 1; i < count; i++) {
            args[i] = call->args[i][row];
            if (!value_is_usable(args[i]) && out[row].type != VALUE_FAILED)
                out[row] = args[i];
        }
        if (LIKELY(value_is_usable(out[row])))
            out[row] = function(call, args);
    }
}

/* Defines a rule from a row_function. */
#define RULE(name, function)                                                                       \
    void name(const struct call *call)                                                             \
    {                                                                                              \
        call_map(call, function);                                                                  \
    }

static inline const struct expr *call_arg(const struct call *call, uint32_t place)
{
    return call->expr->args.items[place];
}

/* An argument as an integer, or a missing or a failed value. */
struct value call_integer(const struct call *call, const struct value *args, uint32_t place);

typedef struct vector *kernel_function(const struct call *call);
typedef void rule_function(const struct call *call);
typedef const struct vector *evaluate_function(struct eval *eval, const struct expr *expr,
                                               struct selection rows);

/* logic.c */
evaluate_function evaluate_and_or, evaluate_not, evaluate_if, evaluate_coalesce, evaluate_missing,
    evaluate_in;
/* compare.c and compare_kernels.c */
rule_function rule_compare;
kernel_function kernel_compare;
/* arithmetic.c and arithmetic_kernels.c */
rule_function rule_arithmetic, rule_sign, rule_round, rule_num;
kernel_function kernel_arithmetic, kernel_sign, kernel_round, kernel_num;
/* conversions.c */
evaluate_function evaluate_as_scalar, evaluate_as_number, evaluate_as_ordered;
rule_function rule_as_key, rule_member;
/* text_functions.c */
rule_function rule_text, rule_match, rule_len, rule_case, rule_trim, rule_substr, rule_replace,
    rule_concat, rule_search, rule_split, rule_extract;
kernel_function kernel_len, kernel_search;
/* time_functions.c */
rule_function rule_time, rule_format_time;
kernel_function kernel_time;
evaluate_function evaluate_as_time, evaluate_as_local, evaluate_as_printed;
/* math_functions.c */
rule_function rule_math, rule_least_greatest;
kernel_function kernel_math, kernel_least_greatest;
/* row_functions.c */
evaluate_function evaluate_position, evaluate_row_hash;
/* pivot_functions.c */
rule_function rule_label, rule_cell;
