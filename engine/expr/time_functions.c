/* The functions on times. */
#include "engine/base/clock.h"
#include "engine/base/utf8.h"
#include "engine/expr/arithmetic.h"
#include "engine/expr/eval.h"
#include "engine/values/time_format.h"

#include <math.h>

static struct value read_formatted(const struct call *call, const struct value *args)
{
    const char *format = call->expr->value.data;
    struct value time;
    if (time_format_is_unit(format)) {
        struct value number = eval_need_number(call->eval, call_arg(call, 0), args[0]);
        if (!value_is_usable(number))
            return number;
        return time_from_number(number, format, &time)
                   ? time
                   : eval_misread(call->eval, call_arg(call, 0), args[0], READ_OTHER,
                                  "a time in the years 0 to 9999");
    }
    struct value_room room;
    enum reading reading =
        time_read_formatted(value_text(args[0], &room), format, 0, call->eval->arena, &time);
    if (reading == READ_OTHER)
        return eval_misread(call->eval, call_arg(call, 0), args[0], reading,
                            "a time in the given format");
    return reading == READ_OK ? time : value_missing();
}

static struct value take_part(const struct call *call, const struct value *args)
{
    struct value time = eval_need_time(call->eval, call_arg(call, 0), args[0]);
    if (!value_is_usable(time))
        return time;
    int64_t day = time_day(time);
    switch (call->expr->op) {
    case OP_TIME:
        return value_time(time.seconds, time.nanos);
    case OP_DATE:
        return value_date(day);
    case OP_YEAR:
        return value_integer(date_of_day(day).year);
    case OP_MONTH:
        return value_integer(date_of_day(day).month);
    case OP_DAY:
        return value_integer(date_of_day(day).day);
    case OP_HOUR:
        return value_integer((time.seconds - day * SECONDS_PER_DAY) / 3600);
    case OP_TRUNC:
        return value_time(time_truncate(time.seconds, (enum time_unit)call->expr->value.units), 0);
    default:
        number_apply(OP_ADD, value_integer(time.seconds), value_decimal(time.nanos, 9),
                     call->eval->arena, &time);
        return time;
    }
}

void call_time_function(const struct call *call)
{
    if (call->expr->op == OP_TIME && call->expr->value.type == VALUE_STRING)
        call_map(call, read_formatted);
    else
        call_map(call, take_part);
}
