/* The comparison operators. What is compared, numbers, times or text, follows from both sides. */

#include "engine/expr/eval.h"
#include "engine/values/order.h"
#include "engine/values/timestamp.h"

#include <math.h>

/* An operator is the set of outcomes that make it true. */
enum outcome { LESS = 1, SAME = 2, GREATER = 4 };

struct comparison {
    struct eval *eval;
    const struct expr *sides[2];
    unsigned accepted;
    bool orders; /* as against only telling equal from unequal */
};

static inline struct value verdict(const struct comparison *comparison, int order)
{
    return value_bool(comparison->accepted >> ((order > 0) - (order < 0) + 1) & 1);
}

static bool is_literal(const struct expr *expr, enum value_type type)
{
    return expr->op == OP_LITERAL && expr->value.type == type;
}

static struct value compare_as_text(const struct comparison *comparison, const struct value *pair)
{
    struct value_room rooms[2];
    return verdict(comparison,
                   text_compare(value_text(pair[0], &rooms[0]), value_text(pair[1], &rooms[1])));
}

static enum reading read_side(const struct comparison *comparison, struct value value,
                              struct value other, struct value *out)
{
    *out = value;
    if (!value_is_text(value)) {
        if (value.type == VALUE_DOUBLE && isnan(value.real))
            return READ_MARKER;
        return value_is_number(value) || value_is_time(value) ? READ_OK : READ_OTHER;
    }
    struct arena *arena = comparison->eval->arena;
    return value_is_time(other)     ? time_read(value_bytes(value), value.dialect, out)
           : value_is_number(other) ? number_read(value_bytes(value), value.dialect, arena, out)
                                    : text_read(value_bytes(value), value.dialect, arena, out);
}

static struct value compare_read(const struct comparison *comparison, const struct value *read)
{
    /* A date that is written in the query stands for its whole day. */
    if (is_literal(comparison->sides[0], VALUE_DATE) ||
        is_literal(comparison->sides[1], VALUE_DATE))
        return verdict(comparison, COMPARE(time_day(read[0]), time_day(read[1])));
    return verdict(comparison, order_compare(read[0], read[1]));
}

static bool is_wordy(struct value value)
{
    return value.type == VALUE_STRING ? !(value.dialect & DIALECT_MEASURES)
                                      : value.type == VALUE_TEXT && value.dialect & DIALECT_WORDS;
}

/* The sides are not both numbers or both times. */
static struct value compare_unlike(const struct comparison *comparison, const struct value *pair,
                                   const struct value *read, const enum reading *readings)
{
    bool neither_read = readings[0] != READ_OK && readings[1] != READ_OK;
    bool both_text = value_is_text(pair[0]) && value_is_text(pair[1]);
    if (both_text && is_wordy(pair[0]) && is_wordy(pair[1]))
        return compare_as_text(comparison, pair);
    if (neither_read && (!comparison->orders || pair[0].type == VALUE_BOOL) &&
        MAX(readings[0], readings[1]) <= READ_OTHER)
        return compare_as_text(comparison, pair);
    if (readings[0] == READ_MARKER || readings[1] == READ_MARKER)
        return value_missing();
    int bad = readings[1] > readings[0] ||
              (readings[1] == readings[0] && comparison->sides[0]->op == OP_LITERAL);
    if (!comparison->orders && readings[bad] <= READ_OTHER)
        return verdict(comparison, 1);
    return eval_misread(comparison->eval, comparison->sides[bad], pair[bad], readings[bad],
                        value_is_time(read[!bad]) ? "a time" : "a number");
}

/* Digits with a leading zero are a code, which no other spelling equals. */
static bool is_code(struct value text)
{
    return number_has_leading_zero(value_bytes(text)) &&
           time_read(value_bytes(text), text.dialect, &(struct value){0}) == READ_OTHER;
}

static struct value compare_any(const struct comparison *comparison, struct value a, struct value b)
{
    if (!value_is_usable(a) || !value_is_usable(b))
        return a.type == VALUE_FAILED || value_is_usable(b) ? a : b;
    struct value pair[2] = {a, b}, read[2];
    if (is_literal(comparison->sides[0], VALUE_STRING) ||
        is_literal(comparison->sides[1], VALUE_STRING))
        return compare_as_text(comparison, pair);
    if (!comparison->orders && value_is_text(a) && value_is_text(b) &&
        (text_equal(value_bytes(a), value_bytes(b)) || is_code(a) || is_code(b)))
        return compare_as_text(comparison, pair);
    enum reading readings[2] = {read_side(comparison, a, b, &read[0]),
                                read_side(comparison, b, a, &read[1])};
    if (readings[0] == READ_OK && readings[1] == READ_OK &&
        value_is_time(read[0]) == value_is_time(read[1]))
        return compare_read(comparison, read);
    return compare_unlike(comparison, pair, read, readings);
}

static void compare_with_decimal(const struct comparison *comparison, struct value *values,
                                 uint32_t count)
{
    struct value literal = comparison->sides[1]->value;
    /* For each scale: the most units that are not above the literal, and the least not below. */
    int64_t floors[DECIMAL_MAX_SCALE + 1], ceilings[DECIMAL_MAX_SCALE + 1];
    uint32_t scales = 0;
    for (; scales <= 8 && scales < count; scales++) {
        int64_t units = literal.units, unit = POWERS_OF_TEN[MAX(literal.scale, scales) - scales];
        if (__builtin_mul_overflow(units, POWERS_OF_TEN[MAX(literal.scale, scales) - literal.scale],
                                   &units))
            break;
        floors[scales] = floor_divide(units, unit);
        ceilings[scales] = floors[scales] + (units % unit != 0);
    }
    unsigned accepted = comparison->accepted;

    for (uint32_t i = 0; i < count; i++) {
        struct value number = values[i];
        if (LIKELY(number.type == VALUE_DECIMAL && number.scale < scales)) {
            int order =
                (number.units > floors[number.scale]) + (number.units >= ceilings[number.scale]);
            values[i] = value_bool(accepted >> order & 1);
        } else {
            values[i] = compare_any(comparison, values[i], literal);
        }
    }
}

/* For = and != with text that fits two words. */
static void compare_with_short_text(const struct comparison *comparison, struct value *values,
                                    uint32_t count)
{
    struct value literal = comparison->sides[1]->value;
    uint64_t all = UINT64_MAX, masks[2] = {load_prefix(&all, literal.size),
                                           load_prefix(&all, MAX(literal.size, 8) - 8)};
    uint64_t words[2] = {load_u64(literal.data), load_u64(literal.data + 8)};
    bool wants_same = comparison->accepted == SAME;
    for (uint32_t i = 0; i < count; i++) {
        struct value value = values[i];
        if (LIKELY(value_is_text(value))) {
            uint64_t differences = ((load_u64(value.data) ^ words[0]) & masks[0]) |
                                   ((load_u64(value.data + 8) ^ words[1]) & masks[1]) |
                                   (value.size ^ literal.size);
            values[i] = value_bool(!differences == wants_same);
        } else {
            values[i] = compare_any(comparison, value, literal);
        }
    }
}

void eval_comparison(struct eval *state, const struct expr *expr, struct selection rows,
                     struct value *out)
{
    static const unsigned accepted[] = {
        [OP_EQUAL] = SAME,      [OP_NOT_EQUAL] = LESS | GREATER,
        [OP_LESS] = LESS,       [OP_LESS_EQUAL] = LESS | SAME,
        [OP_GREATER] = GREATER, [OP_GREATER_EQUAL] = GREATER | SAME,
    };
    const struct expr *left = expr->args.items[0], *right = expr->args.items[1];
    struct comparison comparison = {state, {left, right}, accepted[expr->op], expr->op >= OP_LESS};
    if (is_literal(right, VALUE_DECIMAL)) {
        eval_numbers(state, left, rows, out);
        compare_with_decimal(&comparison, out, rows.count);
        return;
    }
    eval(state, left, rows, out);
    if (is_literal(right, VALUE_STRING) && !comparison.orders && right->value.size <= 16) {
        compare_with_short_text(&comparison, out, rows.count);
    } else {
        struct value *others = arena_alloc(&state->frame->task->scratch, rows.count * sizeof *out);
        if (others)
            eval(state, right, rows, others);
        for (uint32_t i = 0; i < rows.count; i++)
            out[i] = others ? compare_any(&comparison, out[i], others[i]) : value_missing();
    }
}
