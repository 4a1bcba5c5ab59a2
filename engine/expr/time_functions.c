/* The functions on times. */
#include "engine/base/clock.h"
#include "engine/base/utf8.h"
#include "engine/expr/arithmetic.h"
#include "engine/expr/eval.h"
#include "engine/values/timestamp.h"

#include <math.h>

static struct value from_epoch(const struct call *call, struct value value, uint32_t unit_digits)
{
    struct value number = eval_need_number(call->eval, call_arg(call, 0), value);
    struct exact exact;
    if (!value_is_usable(number))
        return number;
    if (fabs(number_to_double(number)) < 1e15) {
        if (!exact_of(number, &exact))
            exact = (struct exact){(int128)roundl(number.real * 1e6L), 6};
        uint32_t scale = exact.scale + unit_digits;
        int128 nanos = scale > 9 ? exact.units / power_of_ten(scale - 9)
                                 : exact.units * power_of_ten(9 - scale);
        int128 seconds = nanos / NANOS_PER_SECOND - (nanos % NANOS_PER_SECOND < 0);
        if (time_in_range(seconds))
            return value_time((int64_t)seconds, (uint32_t)(nanos - seconds * NANOS_PER_SECOND));
    }
    return eval_misread(call->eval, call_arg(call, 0), value, READ_OTHER,
                        "a time in the years 0 to 9999");
}

static struct value from_format(const struct call *call, struct value value)
{
    struct value_room room;
    struct text text = utf8_trim(value_text(value, &room));
    const char *string = arena_copy(call->eval->arena, text);
    if (!string || text_is_marker(text))
        return value_missing();
    struct tm fields = {.tm_year = 70, .tm_mday = 1};
    if (strptime(string, call->expr->value.data, &fields) == string + text.size) {
        struct civil_date date = {fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday};
        /* Alone or beside a weekday, %j leaves the month and the day as they were. */
        if (date.month == 1 && date.day == 1)
            date = date_of_day(day_of_date(date) + fields.tm_yday);
        int64_t seconds = day_of_date(date) * SECONDS_PER_DAY - fields.tm_gmtoff +
                          ((int64_t)fields.tm_hour * 60 + fields.tm_min) * 60 + fields.tm_sec;
        if (date_is_valid(date) && time_in_range(seconds))
            return value_time(seconds, 0);
    }
    return eval_misread(call->eval, call_arg(call, 0), value, READ_OTHER,
                        "a time in the given format");
}

static struct value read_formatted(const struct call *call, const struct value *args)
{
    struct text format = value_bytes(call->expr->value);
    if (text_is(format, "s") || text_is(format, "ms"))
        return from_epoch(call, args[0], format.size == 1 ? 0 : 3);
    return from_format(call, args[0]);
}

static int64_t truncate_seconds(struct value time, enum time_unit unit)
{
    static const int64_t lengths[] = {1, 60, 3600, SECONDS_PER_DAY};
    int64_t day = time_day(time);
    if (unit <= UNIT_DAY)
        return floor_divide(time.seconds, lengths[unit]) * lengths[unit];
    /* Weeks start on Monday, three days before day 0. */
    if (unit == UNIT_WEEK)
        return (floor_divide(day + 3, 7) * 7 - 3) * SECONDS_PER_DAY;
    struct civil_date date = date_of_day(day);
    date.month -= (date.month - 1) % (unit == UNIT_YEAR ? 12 : unit == UNIT_QUARTER ? 3 : 1);
    date.day = 1;
    return day_of_date(date) * SECONDS_PER_DAY;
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
        return value_time(truncate_seconds(time, (enum time_unit)call->expr->value.units), 0);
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
