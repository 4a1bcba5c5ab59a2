/* The comparison operators. What is compared, numbers, times or text, follows from both sides. */

#include "engine/expr/compare.h"

#include "engine/values/order.h"

#include <math.h>

static struct value verdict(const struct call *call, int order)
{
    return value_bool(comparison_passes(comparison_accepts(call->expr->op), order));
}

static bool orders(const struct call *call)
{
    return op_has(call->expr->op, IS_ORDERING);
}

static struct value compare_as_text(const struct call *call, const struct value *pair,
                                    bool takes_truths)
{
    struct value_room rooms[2];
    struct text a = value_text(pair[0], &rooms[0]), b = value_text(pair[1], &rooms[1]);
    bool truths[2];
    if (takes_truths && text_read_truth(a, &truths[0]) && text_read_truth(b, &truths[1]))
        return verdict(call, truths[0] - truths[1]);
    return verdict(call, text_compare(a, b));
}

static enum reading read_side(const struct call *call, const struct value *pair, int side,
                              struct value *out)
{
    struct value value = *out = pair[side], other = pair[!side];
    const struct expr *across = call_arg(call, !side);
    struct value_room room;
    if (value_is_time(other) && !call_arg(call, side)->is_period &&
        (value_is_text(value) || value_is_integer(value)))
        return time_read_needed(value_text(value, &room), value.dialect, out);
    if (!value_is_text(value)) {
        if (value.type == VALUE_DOUBLE && isnan(value.real))
            return READ_MARKER;
        return value.type == VALUE_BOOL || (value_has_bytes(value) && !value_is_number(value))
                   ? READ_OTHER
                   : READ_OK;
    }
    value.dialect &= value_is_text(other) ? UINT16_MAX : ~DIALECT_PLAIN;
    enum reading reading = eval_read_measure(call->eval, call_arg(call, side), value, out);
    /* Beside a number, text that would be a time in doubt is simply no number. */
    bool is_time_in_doubt = reading > READ_WRONG_MARK && value_is_number(other);
    return is_time_in_doubt && !across->is_period ? READ_OTHER : reading;
}

/* 9:58 is minutes and seconds, but beside a reading with hours it may be hours and minutes. */
static struct value compare_clocks(const struct call *call, const struct value *pair,
                                   const struct value *read)
{
    int order = COMPARE(read[0].units, read[1].units), side = read[1].dialect != 0;
    if (!read[0].dialect == !read[1].dialect)
        return verdict(call, order);
    struct value as_minutes = verdict(call, order);
    struct value as_hours =
        verdict(call, COMPARE(read[0].units * (side ? 1 : 60), read[1].units * (side ? 60 : 1)));
    if (as_minutes.units == as_hours.units)
        return as_minutes;
    struct value_room room;
    struct text text = value_is_text(pair[side]) ? value_text(pair[side], &room)
                                                 : call_arg(call, (uint32_t)side)->source;
    return eval_fail(call->eval,
                     "%s may be hours and minutes, or minutes and seconds; write all three parts",
                     excerpt_of(text).text);
}

static int kind_of(struct value read)
{
    return value_is_time(read) ? 1 : read.type == VALUE_CLOCK ? 2 : 0;
}

static bool is_wordy(struct value value)
{
    return value.type == VALUE_STRING
               ? !(value.dialect & DIALECT_MEASURES)
               : value.type == VALUE_TEXT && value.dialect & (DIALECT_WORDS | DIALECT_PLAIN);
}

/* The sides are not both numbers, both times or both clock readings. */
static struct value compare_unlike(const struct call *call, const struct value *pair,
                                   const struct value *read, const enum reading *readings)
{
    static const char *const kinds[] = {"a number", "a time", "a clock reading"};
    bool neither_read = readings[0] != READ_OK && readings[1] != READ_OK;
    if (is_wordy(pair[0]) && is_wordy(pair[1]))
        return compare_as_text(call, pair, !orders(call));
    if (neither_read && (!orders(call) || pair[0].type == VALUE_BOOL) &&
        MAX(readings[0], readings[1]) <= READ_OTHER)
        return compare_as_text(call, pair, true);
    if (readings[0] == READ_MARKER || readings[1] == READ_MARKER)
        return value_missing();
    int bad = readings[1] > readings[0] ||
              (readings[1] == readings[0] && call_arg(call, 0)->op == OP_LITERAL);
    if (!orders(call) && readings[bad] <= READ_OTHER)
        return verdict(call, 1);
    return eval_misread(call->eval, call_arg(call, (uint32_t)bad), pair[bad], readings[bad],
                        kinds[kind_of(read[!bad])]);
}

/* Text that no other spelling equals: digits with a leading zero, or the result of text(). */
static bool is_code(const struct call *call, struct value text)
{
    struct value read;
    return text.dialect & DIALECT_PLAIN ||
           (number_has_leading_zero(value_bytes(text)) &&
            measure_read(value_bytes(text), text.dialect, call->eval->arena, &read) == READ_OK &&
            value_is_number(read));
}

void comparison_count_times(const struct call *call, int side, struct value value, uint32_t times)
{
    const struct expr *literal = call_arg(call, !side);
    if (literal->op != OP_LITERAL || !value_is_time(literal->value) || orders(call))
        return;
    struct census *census = census_find(&call->eval->frame->evaluator->census, CENSUS_TIMES,
                                        call_arg(call, (uint32_t)side));
    if (census && times)
        census->fitting += times;
    else if (census)
        census_count_other(census, value);
}

static struct value compare_read(const struct call *call, const struct value *pair)
{
    struct value read[2];
    enum reading readings[2] = {read_side(call, pair, 0, &read[0]),
                                read_side(call, pair, 1, &read[1])};
    for (int side = 0; side < 2; side++) {
        const struct expr *literal = call_arg(call, !side);
        bool is_time = readings[side] == READ_OK && value_is_time(read[side]);
        if (readings[side] != READ_MARKER)
            comparison_count_times(call, side, pair[side], is_time);
        if (is_time && literal->is_period) {
            int64_t begin, end;
            period_bounds(literal, read[side].type == VALUE_DATE, &begin, &end);
            int order = (read[side].seconds >= end) - (read[side].seconds < begin);
            return verdict(call, side ? -order : order);
        }
    }
    if (readings[0] != READ_OK || readings[1] != READ_OK || kind_of(read[0]) != kind_of(read[1]))
        return compare_unlike(call, pair, read, readings);
    for (int side = 0; call->expr->zone && side < 2; side++)
        read[side] = zone_start_of_date(call->expr->zone, read[side]);
    return read[0].type == VALUE_CLOCK ? compare_clocks(call, pair, read)
                                       : verdict(call, order_compare(read[0], read[1]));
}

static struct value compare(const struct call *call, const struct value *args)
{
    for (uint32_t side = 0; side < 2; side++)
        if (expr_is_quoted(call_arg(call, side)))
            return compare_as_text(call, args, literal_takes_truths(call_arg(call, side)));
    if (eval_drop_marker(call->eval, args[0]).type == VALUE_MISSING ||
        eval_drop_marker(call->eval, args[1]).type == VALUE_MISSING)
        return value_missing();
    if (!orders(call) && value_is_text(args[0]) && value_is_text(args[1]) &&
        (text_equal(value_bytes(args[0]), value_bytes(args[1])) || is_code(call, args[0]) ||
         is_code(call, args[1])))
        return compare_as_text(call, args, false);
    return compare_read(call, args);
}

RULE(rule_compare, compare)
