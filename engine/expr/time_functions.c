/* The functions on times. */
#include "engine/base/utf8.h"
#include "engine/expr/arithmetic.h"
#include "engine/expr/call.h"
#include "engine/values/time_format.h"

static struct value from_number(const struct call *call, struct value value)
{
    struct value time, number = eval_need_number(call->eval, call_arg(call, 0), value);
    if (!value_is_usable(number))
        return number;
    return time_from_number(number, call->expr->value.data, &time)
               ? time
               : eval_misread(call->eval, call_arg(call, 0), value, READ_OTHER,
                              "a time in the years 0 to 9999");
}

static struct value from_format(const struct call *call, const struct value *args)
{
    const struct expr *expr = call->expr;
    if (expr->year && value_is_time(args[0]))
        return args[0]; /* the scan has given it its year */
    struct value time;
    struct value_room room;
    struct text text = value_text(args[0], &room);
    int month = expr->year ? time_formatted_month(text, expr->value.data, call->eval->arena) : 0;
    if (month && !expr->first_month)
        return eval_fail(call->eval,
                         "read:year= dates only a column of the source, which %s is not; concat() "
                         "the year to it, and put %%Y in the format",
                         excerpt_of(call_arg(call, 0)->source).text);
    enum reading reading = time_read_formatted(text, expr->value.data,
                                               expr->year + (month && month < expr->first_month),
                                               call->eval->arena, &time);
    return reading == READ_OK       ? time
           : reading == READ_MARKER ? value_missing()
                                    : eval_misread(call->eval, call_arg(call, 0), args[0],
                                                   READ_OTHER, "a time in the given format");
}

static struct value from_unit(const struct call *call, const struct value *args)
{
    return from_number(call, args[0]);
}

/* All but the fraction of a second. */
ALWAYS_INLINE int64_t part_of(enum op op, enum time_unit unit, int64_t seconds)
{
    int64_t day = floor_divide(seconds, SECONDS_PER_DAY);
    switch (op) {
    case OP_DATE:
        return day * SECONDS_PER_DAY;
    case OP_YEAR:
        return date_of_day(day).year;
    case OP_MONTH:
        return date_of_day(day).month;
    case OP_DAY:
        return date_of_day(day).day;
    case OP_HOUR:
        return (uint32_t)(seconds - day * SECONDS_PER_DAY) / 3600;
    case OP_TRUNC:
        return unit == UNIT_MINUTE ? floor_divide(seconds, 60) * 60
               : unit == UNIT_HOUR ? floor_divide(seconds, 3600) * 3600
               : unit == UNIT_DAY  ? day * SECONDS_PER_DAY
                                   : time_truncate(seconds, unit);
    default:
        return seconds;
    }
}

static enum value_type type_of_part(enum op op)
{
    return op_has(op, GIVES_NUMBER) ? VALUE_DECIMAL : op == OP_DATE ? VALUE_DATE : VALUE_TIME;
}

static struct value take_part(const struct call *call, const struct value *args)
{
    enum op op = call->expr->op;
    struct value time = eval_need_time(call->eval, call_arg(call, 0), args[0]);
    if (!value_is_usable(time))
        return time;
    struct value part = {.units =
                             part_of(op, (enum time_unit)call->expr->value.units, time.seconds),
                         .tag = value_tag(op == OP_TIME ? time.nanos : 0, type_of_part(op), 0)};
    if (op == OP_EPOCH && time.nanos)
        number_apply(OP_ADD, part, value_decimal(time.nanos, 9), call->eval->arena, &part);
    return part;
}

static bool has_format(const struct expr *expr)
{
    return expr->op == OP_TIME && expr->value.type == VALUE_STRING;
}

void rule_time(const struct call *call)
{
    if (!has_format(call->expr))
        call_map(call, take_part);
    else if (time_format_is_unit(call->expr->value.data))
        call_map(call, from_unit);
    else
        call_map(call, from_format);
}

KERNEL void take_parts(enum op op, enum time_unit unit, const int64_t *restrict seconds,
                       size_t count, int64_t *restrict out)
{
#define TAKE(op, unit)                                                                             \
    for (size_t i = 0; i < count; i++)                                                             \
    out[i] = part_of(op, unit, seconds[i])
    if (op == OP_YEAR)
        TAKE(OP_YEAR, 0);
    else if (op == OP_MONTH)
        TAKE(OP_MONTH, 0);
    else
        TAKE(op, unit);
#undef TAKE
}

struct vector *kernel_time(const struct call *call)
{
    enum op op = call->expr->op;
    if (has_format(call->expr))
        return NULL;
    const struct vector *times = vector_read_times(call->vectors[0], call->rows, call->eval->arena);
    if (!vector_is_time(times) || (times->nanos && (op == OP_TIME || op == OP_EPOCH)))
        return NULL;
    struct vector *result = call_result(call, type_of_part(op), times, times);
    if (result)
        take_parts(op, (enum time_unit)call->expr->value.units, times->units, call->rows,
                   result->units);
    return result;
}
