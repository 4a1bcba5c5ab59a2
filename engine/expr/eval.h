/*
 * Evaluates an expression for many rows at a time. A value that cannot be computed becomes a failed
 * value, which an && or an if() may yet make irrelevant; the operator that needs it raises it.
 */
#pragma once

#include "engine/exec/core/frame.h"
#include "engine/values/nested.h"
#include "engine/values/number.h"

struct eval {
    struct frame *frame;
    struct arena *arena; /* for the results' bytes */
};

/* Sets out[i] for rows[i]. */
void eval(struct eval *eval, const struct expr *expr, struct selection rows, struct value *out);
void eval_slot(struct eval *eval, uint32_t slot, struct selection rows, struct value *out);
/* eval(), and then numbers_read_short(), with its result. */
bool eval_numbers(struct eval *eval, const struct expr *expr, struct selection rows,
                  struct value *out);
/* The same as eval(), for an expression that must be true, false or missing. */
void eval_condition(struct eval *eval, const struct expr *expr, struct selection rows,
                    struct value *out);

/* What follows is for the files that implement the operators and functions. */

/* A call whose arguments are evaluated. Its results replace args[0]. */
struct call {
    struct eval *eval;
    const struct expr *expr;
    struct value **args;
    uint32_t rows;
};

void eval_comparison(struct eval *eval, const struct expr *expr, struct selection rows,
                     struct value *out);
void call_number_function(const struct call *call);
void call_text_function(const struct call *call);
void call_time_function(const struct call *call);

PRINTF_LIKE(2) struct value eval_fail(struct eval *eval, const char *format, ...);
/* Fails because `expr` gave `value` where `needed` was needed. */
struct value eval_misread(struct eval *eval, const struct expr *expr, struct value value,
                          enum reading reading, const char *needed);

static inline bool value_is_usable(struct value value)
{
    return value.type != VALUE_MISSING && value.type != VALUE_FAILED;
}

/* Each of these gives the kind of value that it names, or else a missing or a failed one. */
struct value eval_read_number(struct eval *eval, const struct expr *expr, struct value value);
struct value eval_need_time(struct eval *eval, const struct expr *expr, struct value value);
/* Sets the cursor and gives back the value. */
struct value eval_need_nested(struct eval *eval, const struct expr *expr, struct value value,
                              struct nested_cursor *cursor);

ALWAYS_INLINE struct value eval_need_number(struct eval *eval, const struct expr *expr,
                                            struct value value)
{
    struct value number;
    if (LIKELY(value.type == VALUE_TEXT && number_read_short(value, &number)))
        return number;
    return value.type == VALUE_DECIMAL ? value : eval_read_number(eval, expr, value);
}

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

static inline const struct expr *call_arg(const struct call *call, uint32_t place)
{
    return call->expr->args.items[place];
}

/* An argument as an integer, or a missing or a failed value. */
struct value call_integer(const struct call *call, const struct value *args, uint32_t place);
