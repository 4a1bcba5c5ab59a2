/* The functions on times. */
#include "engine/expr/arithmetic.h"
#include "engine/expr/call.h"
#include "engine/expr/convert.h"
#include "engine/values/nested.h"
#include "engine/values/time_format.h"

static struct value from_number(const struct call *call, struct value value)
{
    struct value time, number = eval_need_number(call->eval, call_arg(call, 0), value);
    if (!value_is_usable(number))
        return number;
    return time_from_number(number, call->expr->value.data, &time)
               ? zone_read_local(call->expr->zone, time, call->eval->arena)
               : eval_misread(call->eval, call_arg(call, 0), value, READ_OTHER,
                              "a time in the years 0 to 9999");
}

static struct value from_format(const struct call *call, const struct value *args)
{
    const struct expr *expr = call->expr;
    if ((expr->year && value_is_time(args[0])) || (expr->zone && args[0].type == VALUE_TIME))
        return args[0]; /* it has been given its year, or its zone */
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
    if (reading == READ_OK && expr->zone && !time_format_has_clock(expr->value.data))
        return value_time(zone_first_instant(expr->zone, time.seconds), 0);
    return reading == READ_OK       ? zone_read_local(expr->zone, time, call->eval->arena)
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
    case OP_WEEKDAY:
        return (day_of_week(day) + 6) % 7 + 1;
    case OP_MINUTE:
        return (uint32_t)(seconds - day * SECONDS_PER_DAY) / 60 % 60;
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

/* Whole weeks count from a Monday, and all other intervals from 1970. */
static int64_t start_of_interval(int64_t seconds, int64_t interval)
{
    int64_t origin = interval % (7 * SECONDS_PER_DAY) ? 0 : 4 * SECONDS_PER_DAY;
    return floor_divide(seconds - origin, interval) * interval + origin;
}

/* The same in the call's zone. `period` is that of some earlier time, or zeroed. */
static int64_t local_part_of(const struct expr *call, bool is_date, int64_t seconds,
                             struct zone_period *period)
{
    enum time_unit unit = (enum time_unit)call->value.units;
    if (call->op == OP_TIME || call->op == OP_EPOCH)
        return is_date ? zone_first_instant(call->zone, seconds) : seconds;
    if (seconds < period->begin || seconds >= period->end)
        *period = zone_period_at(call->zone, seconds);
    int64_t offset = is_date ? 0 : period->offset;
    int64_t part = call->interval ? start_of_interval(seconds + offset, call->interval)
                                  : part_of(call->op, unit, seconds + offset);
    if (call->op != OP_TRUNC)
        return part;
    /* An hour that the clocks repeat is two hours, but a day is one day however long. */
    bool is_brief = call->interval ? call->interval <= 3600 : unit <= UNIT_HOUR;
    bool is_clear = part - offset - SECONDS_PER_DAY >= period->begin;
    return !is_date && (is_brief || is_clear) ? part - offset
                                              : zone_first_instant(call->zone, part);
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
    struct value part = {.units = local_part_of(call->expr, time.type == VALUE_DATE, time.seconds,
                                                &(struct zone_period){0}),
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
    bool is_plain = !call->expr->zone && !call->expr->interval;
    struct zone_period period = {0};
    if (result && is_plain)
        take_parts(op, (enum time_unit)call->expr->value.units, times->units, call->rows,
                   result->units);
    for (uint32_t row = 0; result && !is_plain && row < call->rows; row++)
        result->units[row] =
            local_part_of(call->expr, times->type == VALUE_DATE, times->units[row], &period);
    return result;
}

/* strftime() is slow, and rows mostly share the day or the month that a format shows. */
void rule_format_time(const struct call *call)
{
    struct printed {
        int64_t step, period_begin;
        struct value text;
    } known[256] = {0};
    const char *format = call->expr->value.data;
    const int64_t resolution = time_format_resolution(format);
    struct zone_period period = {0};
    for (struct value *cell = call->args[0]; cell < call->args[0] + call->rows; cell++) {
        if (!value_is_usable(*cell) ||
            !value_is_usable(*cell = eval_need_time(call->eval, call_arg(call, 0), *cell)))
            continue;
        int64_t seconds = zone_start_of_date(call->expr->zone, *cell).seconds;
        if (seconds < period.begin || seconds >= period.end)
            period = zone_period_at(call->expr->zone, seconds);
        int64_t step = floor_divide(seconds + period.offset, resolution);
        struct printed *same = &known[(uint64_t)step % COUNT_OF(known)];
        if (!same->text.type || same->step != step || same->period_begin != period.begin)
            *same =
                (struct printed){step, period.begin,
                                 time_print_formatted(seconds, &period, format, call->eval->arena)};
        *cell = same->text;
    }
}

const struct vector *evaluate_as_time(struct eval *state, const struct expr *expr,
                                      struct selection rows)
{
    const struct expr *arg = expr->args.items[0];
    const struct vector *times =
        vector_read_times(eval(state, arg, rows), rows.count, state->arena);
    return convert(state, arg, times, rows.count, vector_is_time(times), eval_need_time);
}

static bool may_be_local(struct text text)
{
    return text.size > 10 && text_may_be_measure(text) && memchr(text.data, ':', text.size);
}

static struct value as_local(struct eval *eval, const struct expr *expr, struct value value)
{
    struct value time, text = nested_element_text(value, eval->arena);
    return value_is_text(text) && may_be_local(value_bytes(text)) &&
                   time_read_local(value_bytes(text), text.dialect, &time)
               ? zone_read_local(expr->zone, time, eval->arena)
               : value;
}

const struct vector *evaluate_as_local(struct eval *state, const struct expr *expr,
                                       struct selection rows)
{
    const struct vector *given = eval(state, expr->args.items[0], rows);
    bool may_have_times = given->type == VALUE_NESTED;
    for (uint32_t row = 0; vector_is_text(given) && row < rows.count && !may_have_times; row++)
        may_have_times = may_be_local(vector_text(given, row));
    return convert(state, expr, given, rows.count, !may_have_times, as_local);
}

static struct value as_printed(struct eval *eval, const struct expr *expr, struct value value)
{
    return zone_print(expr->zone, value, eval->arena);
}

const struct vector *eval_print_times(struct eval *eval, const struct zone *zone,
                                      const struct vector *vector, uint32_t count)
{
    return convert(eval, &(struct expr){.zone = zone}, vector, count, vector->type != VALUE_TIME,
                   as_printed);
}

const struct vector *evaluate_as_printed(struct eval *state, const struct expr *expr,
                                         struct selection rows)
{
    return eval_print_times(state, expr->zone, eval(state, expr->args.items[0], rows), rows.count);
}
