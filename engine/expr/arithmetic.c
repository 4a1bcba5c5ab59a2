/* Arithmetic and the functions on numbers. */
#include "engine/expr/arithmetic.h"

#include "engine/base/clock.h"
#include "engine/base/limits.h"
#include "engine/expr/call.h"
#include "engine/values/timestamp.h"

#include <math.h>

static bool apply_to_doubles(enum op op, double a, double b, struct value *out)
{
    *out = value_double(op == OP_ADD        ? a + b
                        : op == OP_SUBTRACT ? a - b
                        : op == OP_MULTIPLY ? a * b
                        : op == OP_DIVIDE   ? a / b
                                            : fmod(a, b));
    return isfinite(out->real) || !isfinite(a) || !isfinite(b);
}

static bool exact_result(struct exact number, struct arena *arena, struct value *out)
{
    number = exact_shortest(number);
    if (!exact_fits(number))
        return false;
    *out = exact_value(number, arena);
    return true;
}

static bool apply_exactly(enum op op, struct exact a, struct exact b, struct arena *arena,
                          struct value *out)
{
    if (op != OP_DIVIDE)
        return (exact_apply(op, a, b, &a) ||
                exact_apply(op, exact_shortest(a), exact_shortest(b), &a)) &&
               exact_result(a, arena, out);
    if (!exact_align(&a, &b) || !b.units)
        return false;
    *out = value_double(exact_ratio(a.units, b.units));
    /* A whole quotient too large for a double keeps every digit. */
    return fabs(out->real) < 0x1p53 || a.units % b.units ||
           exact_result((struct exact){a.units / b.units, 0}, arena, out);
}

bool number_apply(enum op op, struct value a, struct value b, struct arena *arena,
                  struct value *out)
{
    struct exact x, y;
    bool is_exact = exact_of(a, &x) && exact_of(b, &y);
    if (is_exact && apply_exactly(op, x, y, arena, out))
        return true;
    return (!is_exact || op == OP_DIVIDE) &&
           apply_to_doubles(op, number_to_double(a), number_to_double(b), out);
}

/* The decimal that a number prints as. False if it is too long, too large or too small. */
static bool as_exact(struct value number, struct exact *out)
{
    if (number.type != VALUE_DOUBLE)
        return exact_of(number, out);
    *out = (struct exact){0};
    if (!(fabs(number.real) < 1e19))
        return false;
    if (fabs(number.real) < 1e-20)
        return number.real == 0;
    *out = exact_of_double(number.real);
    return true;
}

static struct value shift_time(const struct call *call, struct value time, struct value seconds,
                               bool is_duration)
{
    if (time.type == VALUE_DATE && !is_duration)
        return eval_fail(call->eval,
                         "%s adds a bare number to a date; give it a unit, as in 1d, 2h or n*1d",
                         excerpt_of(call->expr->source).text);
    struct exact shift;
    if (as_exact(seconds, &shift) && fabs(number_to_double(seconds)) < 1e12) {
        int128 by = exact_units_at(shift, 9);
        if (by % (NANOS_PER_SECOND * SECONDS_PER_DAY))
            time = zone_start_of_date(call->expr->zone, time);
        struct value shifted;
        if (time_of_nanos(time_nanos(time) + (call->expr->op == OP_ADD ? by : -by), &shifted))
            return time.type == VALUE_DATE ? value_date(time_day(shifted)) : shifted;
    }
    return eval_fail(call->eval, "%s is outside the years 0 to 9999",
                     excerpt_of(call->expr->source).text);
}

/* An operand of + or - may also be a time. */
static struct value operand(const struct call *call, const struct value *args, uint32_t place)
{
    struct value value = args[place], read;
    if (value.type == VALUE_TEXT && number_read_short(value, &read))
        return read;
    if ((call->expr->op == OP_ADD || call->expr->op == OP_SUBTRACT) &&
        (value_is_time(value) ||
         (value_is_text(value) &&
          time_read(value_bytes(value), value.dialect, &read) != READ_OTHER)))
        return eval_need_time(call->eval, call_arg(call, place), value);
    return value.type == VALUE_DECIMAL
               ? value
               : eval_read_long_number(call->eval, call_arg(call, place), value);
}

/* A number too long to be exact may still meet a double. */
static struct value limited(const struct call *call, uint32_t place, struct value own,
                            struct value other)
{
    if (own.type != VALUE_WIDE || (other.type == VALUE_DOUBLE && isfinite(number_to_double(own))))
        return own;
    return eval_limit_digits(call->eval, call_arg(call, place), own);
}

static struct value combine_times(const struct call *call, const struct value *args, struct value a,
                                  struct value b)
{
    bool adds = call->expr->op == OP_ADD;
    if (!value_is_time(b))
        return shift_time(call, a, b, call_arg(call, 1)->has_duration);
    if (adds && !value_is_time(a))
        return shift_time(call, b, a, call_arg(call, 0)->has_duration);
    if (adds || !value_is_time(a))
        return eval_misread(call->eval, call_arg(call, 1), args[1], READ_OTHER, "a number");
    if (a.type != b.type) {
        a = zone_start_of_date(call->expr->zone, a);
        b = zone_start_of_date(call->expr->zone, b);
    }
    return number_shortest(
        exact_value((struct exact){time_nanos(a) - time_nanos(b), 9}, call->eval->arena));
}

static struct value arithmetic(const struct call *call, const struct value *args)
{
    struct value a = operand(call, args, 0), b = operand(call, args, 1), result;
    a = limited(call, 0, a, b);
    b = limited(call, 1, b, a);
    if (!value_is_usable(a) || !value_is_usable(b))
        return a.type == VALUE_FAILED || value_is_usable(b) ? a : b;
    if (value_is_time(a) || value_is_time(b))
        return combine_times(call, args, a, b);
    if (number_apply(call->expr->op, a, b, call->eval->arena, &result))
        return result;
    return eval_fail(call->eval, "%s in %s",
                     number_to_double(b) == 0 ? "division by zero" : TOO_MANY_DIGITS,
                     excerpt_of(call->expr->source).text);
}

static struct value change_sign(const struct call *call, const struct value *args)
{
    struct value number = eval_need_number(call->eval, call_arg(call, 0), args[0]);
    if (value_is_usable(number) && (call->expr->op == OP_NEGATE || number_to_double(number) < 0))
        number_apply(OP_SUBTRACT, value_integer(0), number, call->eval->arena, &number);
    return number_shortest(number);
}

/* Halves go away from zero. */
static bool round_exactly(enum op op, struct exact number, int64_t places, struct arena *arena,
                          struct value *out)
{
    if (places >= number.scale)
        return exact_result(number, arena, out);
    if (places < (int64_t)number.scale - LIMIT_DIGITS)
        return exact_result((struct exact){0}, arena, out);
    int128 unit = power_of_ten((uint32_t)(number.scale - places)), rest = number.units % unit;
    int away = op == OP_FLOOR  ? -(rest < 0)
               : op == OP_CEIL ? rest > 0
                               : (rest >= unit / 2) - (rest <= -unit / 2);
    struct exact rounded = {number.units / unit + away, (uint32_t)MAX(places, 0)};
    rounded.units *= power_of_ten((uint32_t)MAX(-places, 0));
    return exact_result(rounded, arena, out);
}

static struct value round_number(const struct call *call, const struct value *args)
{
    enum op op = call->expr->op;
    struct value number = eval_need_number(call->eval, call_arg(call, 0), args[0]), result;
    struct value places =
        call->expr->args.count > 1 ? call_integer(call, args, 1) : value_integer(0);
    struct exact exact;
    if (!value_is_usable(number) || !value_is_usable(places))
        return value_is_usable(number) ? places : number;
    if (as_exact(number, &exact))
        return round_exactly(op, exact, places.units, call->eval->arena, &result)
                   ? result
                   : eval_fail(call->eval, TOO_MANY_DIGITS);
    if (op != OP_ROUND)
        return value_double(op == OP_FLOOR ? floor(number.real) : ceil(number.real));
    long double unit = powl(10, (long double)MAX(MIN(places.units, 400), -400));
    return value_double((double)(roundl(number.real * unit) / unit));
}

static struct value number_or_missing(const struct call *call, const struct value *args)
{
    struct value number = args[0];
    enum reading reading = value_is_number(number) ? READ_OK : READ_OTHER;
    if (value_is_text(number))
        reading = number_read(value_bytes(args[0]), args[0].dialect, call->eval->arena, &number);
    if (reading > READ_OTHER)
        return eval_misread(call->eval, call_arg(call, 0), args[0], reading, "a number");
    if (reading == READ_OK && value_is_text(args[0]))
        census_note_currency(&call->eval->frame->evaluator->census, call_arg(call, 0),
                             value_bytes(args[0]));
    return reading == READ_OK ? number_shortest(number) : value_missing();
}

RULE(rule_arithmetic, arithmetic)
RULE(rule_sign, change_sign)
RULE(rule_round, round_number)
RULE(rule_num, number_or_missing)
