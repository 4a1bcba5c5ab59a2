#include "engine/expr/arithmetic.h"
#include "engine/expr/call.h"
#include "engine/expr/decimals.h"
#include "engine/values/timestamp.h"

#include <math.h>

/* One loop for each operator, so that each is vectorized. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be in parentheses */
#define DEFINE_APPLY(name, type, quotient)                                                         \
    KERNEL void name(enum op op, const type *a, const type *b, size_t count, type *restrict out)   \
    {                                                                                              \
        for (size_t i = 0; op == OP_ADD && i < count; i++)                                         \
            out[i] = a[i] + b[i];                                                                  \
        for (size_t i = 0; op == OP_SUBTRACT && i < count; i++)                                    \
            out[i] = a[i] - b[i];                                                                  \
        for (size_t i = 0; op == OP_MULTIPLY && i < count; i++)                                    \
            out[i] = a[i] * b[i];                                                                  \
        for (size_t i = 0; (op == OP_DIVIDE || op == OP_MODULO) && i < count; i++)                 \
            out[i] = (quotient);                                                                   \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_APPLY(apply_to_units, int64_t, b[i] ? a[i] % b[i] : 0)
DEFINE_APPLY(apply_to_reals, double, a[i] / b[i])

KERNEL bool find_large(const double *restrict reals, double limit, size_t count,
                       uint8_t *restrict out)
{
    uint8_t any = 0;
    for (size_t i = 0; i < count; i++)
        any |= out[i] = !(fabs(reals[i]) < limit);
    return any;
}

static struct vector *leave_large(struct vector *result, double limit, uint32_t count)
{
    uint8_t are_left[BATCH_ROWS];
    if (find_large(result->reals, limit, count, are_left))
        call_leave_rows(result, are_left, count);
    return result;
}

static struct vector *on_reals(const struct call *call, const struct vector *a,
                               const struct vector *b)
{
    const double *x = decimals_as_reals(a, call->rows, call->eval->arena);
    const double *y = decimals_as_reals(b, call->rows, call->eval->arena);
    struct vector *result =
        x && y && call->expr->op != OP_MODULO ? call_result(call, VALUE_DOUBLE, a, b) : NULL;
    if (!result)
        return NULL;
    apply_to_reals(call->expr->op, x, y, call->rows, result->reals);
    return leave_large(result, INFINITY, call->rows);
}

KERNEL void divide_units(const int64_t *a, const int64_t *b, size_t count, double *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (double)a[i] / (double)b[i];
}

static struct vector *divide_exactly(const struct call *call, const struct vector *a,
                                     const struct vector *b)
{
    struct vector *result = call_result(call, VALUE_DOUBLE, a, b);
    struct aligned aligned;
    if (!result)
        return NULL;
    if (decimals_align(a, b, call->rows, call->eval->arena, &aligned) && aligned.bits <= 53) {
        divide_units(aligned.a, aligned.b, call->rows, result->reals);
    } else {
        for (uint32_t row = 0; row < call->rows; row++) {
            struct exact x = vector_exact(a, row), y = vector_exact(b, row);
            result->reals[row] =
                y.units && exact_align(&x, &y) ? exact_ratio(x.units, y.units) : NAN;
        }
    }
    return leave_large(result, 0x1p53, call->rows);
}

static struct vector *on_wides(const struct call *call, const struct vector *a,
                               const struct vector *b)
{
    struct vector *result = call_result(call, VALUE_WIDE, a, b);
    uint8_t are_left[BATCH_ROWS], any = 0;
    if (!result)
        return NULL;
    for (uint32_t row = 0; row < call->rows; row++) {
        struct exact number = {0};
        any |= are_left[row] =
            !exact_apply(call->expr->op, vector_exact(a, row), vector_exact(b, row), &number) ||
            !exact_fits(number);
        result->wides[row] = number.units;
        result->places[row] = number.scale;
    }
    if (any)
        call_leave_rows(result, are_left, call->rows);
    result->is_trimmed = true;
    return result;
}

static struct vector *on_decimals(const struct call *call, const struct vector *a,
                                  const struct vector *b)
{
    enum op op = call->expr->op;
    struct aligned aligned = {a->units, b->units, a->scale + b->scale, 0};
    bool fits = op != OP_MULTIPLY
                    ? decimals_align(a, b, call->rows, call->eval->arena, &aligned)
                    : a->type == VALUE_DECIMAL && b->type == VALUE_DECIMAL &&
                          aligned.scale <= DECIMAL_MAX_SCALE &&
                          decimals_bits(a, call->rows) + decimals_bits(b, call->rows) < 63;
    if (!fits || (op == OP_MODULO && !(b->is_constant && aligned.b[0])))
        return on_wides(call, a, b);
    struct vector *result = call_result(call, VALUE_DECIMAL, a, b);
    if (result) {
        apply_to_units(op, aligned.a, aligned.b, call->rows, result->units);
        result->scale = aligned.scale;
        result->is_trimmed = true;
    }
    return result;
}

static struct vector *subtract_times(const struct call *call, const struct vector *a,
                                     const struct vector *b)
{
    bool is_plain = !a->nanos && !b->nanos && (!call->expr->zone || a->type == b->type);
    struct vector *result = !is_plain ? NULL : call_result(call, VALUE_DECIMAL, a, b);
    if (result)
        apply_to_units(OP_SUBTRACT, a->units, b->units, call->rows, result->units);
    return result;
}

/* By whole seconds. A date stays one only with a duration of whole days. */
static struct vector *shift_times(const struct call *call, const struct vector *times,
                                  const struct vector *seconds)
{
    bool are_dates = times->type == VALUE_DATE;
    if (seconds->type != VALUE_DECIMAL || seconds->scale ||
        decimals_bits(seconds, call->rows) > 39 || (are_dates && !call_arg(call, 1)->has_duration))
        return NULL;
    struct vector *result = call_result(call, times->type, times, seconds);
    uint8_t are_left[BATCH_ROWS], any = 0;
    if (!result || (times->nanos && !vector_need_sizes(result)))
        return NULL;
    if (times->nanos)
        memcpy(result->nanos, times->nanos, call->rows * sizeof *result->nanos);
    apply_to_units(call->expr->op, times->units, seconds->units, call->rows, result->units);
    for (uint32_t row = 0; row < call->rows; row++)
        any |= are_left[row] = !time_in_range(result->units[row]) ||
                               (are_dates && seconds->units[row] % SECONDS_PER_DAY);
    if (any)
        call_leave_rows(result, are_left, call->rows);
    return result;
}

struct vector *kernel_arithmetic(const struct call *call)
{
    const struct vector *a = vector_read_measures(call->vectors[0], call->rows, call->eval->arena);
    const struct vector *b = vector_read_measures(call->vectors[1], call->rows, call->eval->arena);
    if (vector_is_time(a) && vector_is_time(b) && call->expr->op == OP_SUBTRACT)
        return subtract_times(call, a, b);
    if (vector_is_time(a) && (call->expr->op == OP_ADD || call->expr->op == OP_SUBTRACT))
        return shift_times(call, a, b);
    if (vector_is_exact(a) && vector_is_exact(b))
        return (call->expr->op == OP_DIVIDE ? divide_exactly : on_decimals)(call, a, b);
    return vector_is_number(a) && vector_is_number(b) ? on_reals(call, a, b) : NULL;
}

/* The first argument as decimals that leave room for rounding, and a result of their scale. */
static struct vector *begin_unary(const struct call *call, const int64_t **units)
{
    const struct vector *a = vector_read_numbers(call->vectors[0], call->rows, call->eval->arena);
    struct vector *result = a->type == VALUE_DECIMAL && decimals_bits(a, call->rows) < 62
                                ? call_result(call, VALUE_DECIMAL, a, a)
                                : NULL;
    if (result) {
        result->scale = a->scale;
        result->is_trimmed = true;
        *units = a->units;
    }
    return result;
}

struct vector *kernel_num(const struct call *call)
{
    const int64_t *units;
    struct vector *result = begin_unary(call, &units);
    if (result)
        memcpy(result->units, units, call->rows * sizeof *units);
    return result;
}

static struct vector *change_signs_of_reals(const struct call *call, bool negates)
{
    const struct vector *a = call->vectors[0];
    struct vector *result = call_result(call, VALUE_DOUBLE, a, a);
    for (size_t row = 0, count = call->rows; result && row < count; row++)
        result->reals[row] = negates || a->reals[row] < 0 ? 0 - a->reals[row] : a->reals[row];
    return result ? leave_large(result, INFINITY, call->rows) : NULL;
}

struct vector *kernel_sign(const struct call *call)
{
    const int64_t *units;
    bool negates = call->expr->op == OP_NEGATE;
    if (call->vectors[0]->type == VALUE_DOUBLE)
        return change_signs_of_reals(call, negates);
    struct vector *result = begin_unary(call, &units);
    for (size_t row = 0, count = call->rows; result && row < count; row++)
        result->units[row] = negates || units[row] < 0 ? -units[row] : units[row];
    return result;
}

/*
 * What is rounded is the decimal that a double prints as. The double itself gives the same, unless
 * scaling it leaves it too near a turning point to tell. Returns whether any row is left.
 */
KERNEL bool round_reals(enum op op, const double *restrict reals, double power, size_t count,
                        int64_t *restrict units, uint8_t *restrict are_left)
{
    uint8_t any = 0;
    for (size_t i = 0; i < count; i++) {
        double scaled = fabs(reals[i]) * power;
        bool is_usual = (scaled < 0x1p46) & ((scaled > 0x1p-16) | (scaled == 0));
        scaled = is_usual ? scaled : 0;
        int64_t whole = (int64_t)scaled;
        double rest = scaled - (double)whole;
        bool is_negative = reals[i] < 0;
        whole += op == OP_ROUND ? rest >= 0.5 : (rest > 0) & (is_negative == (op == OP_FLOOR));
        units[i] = is_negative ? -whole : whole;
        any |= are_left[i] = (!is_usual) | ((power > 1) & (fabs(rest - 0.5) < scaled * 0x1p-50));
    }
    return any;
}

static struct vector *round_doubles(const struct call *call, int64_t places)
{
    const struct vector *a = call->vectors[0];
    struct vector *result =
        places <= DECIMAL_MAX_SCALE ? call_result(call, VALUE_DECIMAL, a, a) : NULL;
    uint8_t are_left[BATCH_ROWS];
    if (!result)
        return NULL;
    result->scale = (uint32_t)places;
    result->is_trimmed = true;
    if (round_reals(call->expr->op, a->reals, (double)POWERS_OF_TEN[places], call->rows,
                    result->units, are_left))
        call_leave_rows(result, are_left, call->rows);
    return result;
}

struct vector *kernel_round(const struct call *call)
{
    const struct expr *digits = call->expr->args.count > 1 ? call_arg(call, 1) : NULL;
    if (digits &&
        (digits->op != OP_LITERAL || !value_is_integer(digits->value) || digits->value.units < 0))
        return NULL;
    if (call->vectors[0]->type == VALUE_DOUBLE)
        return round_doubles(call, digits ? digits->value.units : 0);
    const int64_t *units;
    struct vector *result = begin_unary(call, &units);
    if (!result)
        return NULL;
    uint32_t places = digits ? (uint32_t)MIN(digits->value.units, result->scale) : 0;
    int64_t unit = POWERS_OF_TEN[result->scale - places];
    enum op op = call->expr->op;
    int64_t up = op == OP_ROUND ? unit / 2 : op == OP_CEIL ? unit - 1 : 0;
    int64_t down = op == OP_ROUND ? unit / 2 : op == OP_FLOOR ? unit - 1 : 0;
    for (size_t row = 0, count = call->rows; row < count; row++)
        result->units[row] = (units[row] + (units[row] < 0 ? -down : up)) / unit;
    result->scale = places;
    return result;
}
