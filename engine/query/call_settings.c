/* The functions here return what is needed instead of the setting, or NULL if it will do. */
#include "engine/query/call_settings.h"

#include "engine/values/number.h"
#include "engine/values/order.h"
#include "engine/values/time_format.h"

/* So that twice as many nanoseconds fit in 64 bits. */
static const double MOST_MOVING_SECONDS = 200 * 366.0 * SECONDS_PER_DAY;

static bool is_positive(const struct expr *expr)
{
    return expr->op == OP_LITERAL && expr->value.type == VALUE_DECIMAL && expr->value.units > 0;
}

bool expr_is_interval(const struct expr *expr)
{
    return is_positive(expr) && expr->has_duration && !expr->value.scale &&
           time_in_range(expr->value.units);
}

static const char *settle_unit(struct expr *call, const struct expr *setting)
{
    static const char *const units[] = {"second", "minute", "hour",    "day",
                                        "week",   "month",  "quarter", "year"};
    if (expr_is_interval(setting)) {
        call->interval = setting->value.units;
        call->value = value_integer(UNIT_SECOND);
        return NULL;
    }
    for (size_t unit = 0; expr_is_quoted(setting) && unit < COUNT_OF(units); unit++) {
        if (text_is(value_bytes(setting->value), units[unit])) {
            call->value = value_integer((int64_t)unit);
            return NULL;
        }
    }
    return "\"second\", \"minute\", \"hour\", \"day\", \"week\", \"month\", \"quarter\", \"year\" "
           "or a duration such as 5m";
}

static const char *settle_format(const struct lexer *lexer, struct expr *call)
{
    const char *format = call->value.data;
    if (call->op == OP_FORMAT_TIME)
        return time_format_check_printing(format);
    call->year = time_format_has_year(format) ? 0 : lexer->year;
    /* A date is the same in every zone, so it begins where it is looked at. */
    call->zone = time_format_has_zone(format)    ? NULL
                 : time_format_has_clock(format) ? lexer->read_zone
                                                 : lexer->zone;
    return time_format_check(format, lexer->year);
}

static const char *check_width(const struct expr *call, const struct expr *setting)
{
    if (call->args.count == 2)
        return is_positive(setting) && setting->has_duration &&
                       number_to_double(setting->value) <= MOST_MOVING_SECONDS
                   ? NULL
                   : "a duration such as 5m, of at most 200 years";
    if (call->op == OP_MOVING && setting->has_duration)
        return "a number of rows, or a duration and then the column of times";
    return is_positive(setting) && !setting->has_duration && !setting->value.scale
               ? NULL
               : "a number of rows from 1";
}

static const char *settle_regex(struct lexer *lexer, struct expr *call, const struct expr *setting)
{
    if (!expr_is_quoted(setting))
        return "a regular expression in quotes";
    const char *pattern =
        setting->unfilled ? lexer_fill(lexer, text_of(setting->unfilled), FILL_PATTERN) : NULL;
    if (pattern)
        call->value = value_of_bytes(VALUE_STRING, text_of(pattern), call->value.dialect);
    call->regex = lexer_compile_regex(lexer, value_bytes(call->value));
    return NULL;
}

static const char *settle(struct lexer *lexer, struct expr *call, const struct expr *setting)
{
    switch (call->op) {
    case OP_QUANTILE:
        return setting->op == OP_LITERAL && call->value.type == VALUE_DECIMAL &&
                       order_compare(call->value, value_integer(1)) <= 0 && call->value.units >= 0
                   ? NULL
                   : "a fraction from 0 to 1";
    case OP_TRUNC:
        return settle_unit(call, setting);
    case OP_TIME:
    case OP_FORMAT_TIME:
        return expr_is_quoted(setting) ? settle_format(lexer, call) : "a format in quotes";
    case OP_PREV:
    case OP_NEXT:
    case OP_MOVING:
        return check_width(call, setting);
    default:
        return settle_regex(lexer, call, setting);
    }
}

struct expr *call_settle_setting(struct lexer *lexer, struct expr *call)
{
    const struct expr *setting = call->args.items[1];
    call->args.count--;
    call->args.items[1] = call->args.items[call->args.count];
    call->value = setting->value;
    const char *need = settle(lexer, call, setting);
    if (need)
        error_record(lexer->err, EINVAL, "expected %s, not %s", need,
                     excerpt_of(setting->source).text);
    return lexer->err->code ? NULL : call;
}
