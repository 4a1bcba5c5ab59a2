/* The functions that give doubles; and least() and greatest(). */
#include "engine/expr/call.h"
#include "engine/expr/decimals.h"
#include "engine/values/order.h"
#include "engine/vectors/read.h"

#include <math.h>

ALWAYS_INLINE double apply(enum op op, double x, double y)
{
    return op == OP_SQRT    ? sqrt(x)
           : op == OP_EXP   ? exp(x)
           : op == OP_LN    ? log(x)
           : op == OP_LOG10 ? log10(x)
                            : pow(x, y);
}

static struct value math(const struct call *call, const struct value *args)
{
    double reals[2] = {0};
    for (uint32_t i = 0; i < MIN(call->expr->args.count, COUNT_OF(reals)); i++) {
        struct value number = eval_read_long_number(call->eval, call_arg(call, i), args[i]);
        if (!value_is_usable(number))
            return number;
        reals[i] = number_to_double(number);
    }
    double result = apply(call->expr->op, reals[0], reals[1]);
    if (isfinite(result) || (!isnan(result) && (isinf(reals[0]) || isinf(reals[1]))))
        return value_double(result);
    struct value_room room;
    return eval_fail(call->eval, "%s %s for %s", excerpt_of(call->expr->source).text,
                     isnan(result) || reals[0] == 0 ? "has no value" : "is too large",
                     excerpt_of(value_text(args[0], &room)).text);
}

RULE(rule_math, math)

static const double *read_reals(const struct call *call, uint32_t place, const struct vector **out)
{
    *out = vector_read_numbers(call->vectors[place], call->rows, call->eval->arena);
    return vector_is_number(*out) ? decimals_as_reals(*out, call->rows, call->eval->arena) : NULL;
}

struct vector *kernel_math(const struct call *call)
{
    const struct vector *a, *b;
    const double *x = read_reals(call, 0, &a),
                 *y = read_reals(call, call->expr->args.count - 1, &b);
    struct vector *result = x && y ? call_result(call, VALUE_DOUBLE, a, b) : NULL;
    uint8_t are_left[BATCH_ROWS], any = 0;
    for (uint32_t row = 0; result && row < call->rows; row++) {
        result->reals[row] = apply(call->expr->op, x[row], y[row]);
        any |= are_left[row] = !isfinite(result->reals[row]) || isnan(x[row] + y[row]);
    }
    if (any)
        call_leave_rows(result, are_left, call->rows);
    return result;
}

/* A row with a missing value is for the rule, which passes over it. */
struct vector *kernel_least_greatest(const struct call *call)
{
    struct arena *arena = call->eval->arena;
    if (call->expr->args.count != 2)
        return NULL;
    const struct vector *a = vector_read_measures(call->vectors[0], call->rows, arena);
    const struct vector *b = vector_read_measures(call->vectors[1], call->rows, arena);
    struct aligned both;
    struct vector *result = decimals_align(a, b, call->rows, arena, &both)
                                ? call_result(call, VALUE_DECIMAL, a, b)
                                : NULL;
    if (!result)
        return NULL;
    bool is_least = call->expr->op == OP_LEAST;
    for (size_t row = 0, count = call->rows; row < count; row++)
        result->units[row] =
            is_least ? MIN(both.a[row], both.b[row]) : MAX(both.a[row], both.b[row]);
    for (size_t row = 0, count = call->rows; result->flags && row < count; row++)
        result->flags[row] = result->flags[row] ? ROW_ODD : 0;
    result->scale = both.scale;
    result->is_trimmed = true;
    return result;
}

static const char *kind_of(struct value read)
{
    return value_is_number(read)      ? "a number"
           : value_is_time(read)      ? "a time"
           : read.type == VALUE_CLOCK ? "a clock reading"
                                      : "text";
}

static struct value least_or_greatest(const struct call *call, uint32_t row)
{
    const struct zone *zone = call->expr->zone;
    int direction = call->expr->op == OP_LEAST ? -1 : 1;
    struct value best = value_missing(), written = best;
    for (uint32_t i = 0; i < call->expr->args.count; i++) {
        struct value given = call->args[i][row];
        struct value own = eval_read_ordered(call->eval, call_arg(call, i), given);
        if (own.type == VALUE_FAILED)
            return own;
        if (own.type == VALUE_MISSING)
            continue;
        if (best.type && strcmp(kind_of(own), kind_of(best)) != 0)
            return eval_misread(call->eval, call_arg(call, i), given, READ_OTHER, kind_of(best));
        own = zone_start_of_date(zone, own);
        if (!best.type || order_compare(own, best) * direction > 0) {
            best = own;
            written = given;
        }
    }
    return value_is_number(best) ? number_shortest(best) : written;
}

void rule_least_greatest(const struct call *call)
{
    for (uint32_t row = 0; row < call->rows; row++)
        call->args[0][row] = least_or_greatest(call, row);
}
