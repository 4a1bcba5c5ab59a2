#include "engine/exec/aggregate/aggregate.h"

#include "engine/exec/aggregate/sum.h"
#include "engine/expr/arithmetic.h"
#include "engine/values/encoding.h"
#include "engine/values/number.h"
#include "engine/values/order.h"
#include "engine/values/timestamp.h"

/* For min and max. A marker counts only if the group turns out to hold no number or time. */
struct best {
    struct value value;   /* as it is ordered */
    struct value written; /* for a time that came as text */
    struct value marker;
    bool has_measure;
};

size_t aggregate_state_bytes(enum op op)
{
    size_t size = op == OP_SUM || op == OP_AVG   ? sizeof(struct sum)
                  : op == OP_STDDEV              ? 2 * sizeof(struct sum)
                  : op == OP_MIN || op == OP_MAX ? sizeof(struct best)
                                                 : sizeof(struct value);
    return (size + 15) / 16 * 16;
}

static inline void *state_of(struct states states, size_t row)
{
    return states.groups + states.offset + states.ids[row] * states.stride;
}

static bool beats(struct value challenger, struct value holder, int direction)
{
    return holder.type == VALUE_MISSING || order_compare(challenger, holder) * direction > 0;
}

static void challenge(struct best *best, struct value value, int direction, struct arena *arena)
{
    struct value ordered = value;
    if (value.type == VALUE_MISSING)
        return;
    if (value_is_text(value) &&
        time_read(value_bytes(value), value.dialect, &ordered) == READ_MARKER) {
        if (beats(value, best->marker, direction))
            best->marker = value_copy(value, arena);
        return;
    }
    best->has_measure |= value_is_number(ordered) || value_is_time(ordered);
    if (!beats(ordered, best->value, direction))
        return;
    best->value = value_copy(ordered, arena);
    best->written = value_is_time(ordered) ? value_copy(value, arena) : value_missing();
}

ALWAYS_INLINE void offer(struct best *best, struct value value, int direction, struct arena *arena)
{
    if (LIKELY(value.tag == best->value.tag && value.type == VALUE_DECIMAL))
        best->value.units = direction > 0 ? MAX(value.units, best->value.units)
                                          : MIN(value.units, best->value.units);
    else
        challenge(best, value, direction, arena);
}

ALWAYS_INLINE void update_best(struct states states, const struct value *values, uint32_t count,
                               int direction, struct arena *arena)
{
    for (size_t i = 0; i < count; i++)
        offer(state_of(states, i), values[i], direction, arena);
}

static void update_sums(struct states states, const struct value *values, uint32_t count,
                        bool with_squares, struct arena *arena)
{
    for (size_t i = 0; i < count; i++)
        sum_add((struct sum *)state_of(states, i), values[i], arena);
    for (size_t i = 0; with_squares && i < count; i++)
        if (values[i].type != VALUE_MISSING)
            sum_add_square((struct sum *)state_of(states, i) + 1, values[i], arena);
}

static void keep_end(enum op op, struct value *kept, struct value value, struct arena *arena)
{
    if (value.type != VALUE_MISSING && (op == OP_LAST || kept->type == VALUE_MISSING))
        *kept = value_copy(value, arena);
}

void aggregate_update(enum op op, struct states states, const struct value *values, uint32_t count,
                      struct arena *arena)
{
    if (op == OP_SUM || op == OP_AVG || op == OP_STDDEV)
        update_sums(states, values, count, op == OP_STDDEV, arena);
    else if (op == OP_MIN)
        update_best(states, values, count, -1, arena);
    else if (op == OP_MAX)
        update_best(states, values, count, 1, arena);
    else if (op == OP_FIRST || op == OP_LAST)
        for (size_t i = 0; i < count; i++)
            keep_end(op, (struct value *)state_of(states, i), values[i], arena);
    else if (values)
        for (size_t i = 0; i < count; i++)
            *(uint64_t *)state_of(states, i) += values[i].type != VALUE_MISSING;
    else
        for (size_t i = 0; i < count; i++)
            ++*(uint64_t *)state_of(states, i);
}

void aggregate_encode(enum op op, const void *state, struct buffer *out)
{
    const struct best *best = state;
    if (op == OP_SUM || op == OP_AVG || op == OP_STDDEV) {
        sum_encode(state, out);
        if (op == OP_STDDEV)
            sum_encode((const struct sum *)state + 1, out);
    } else if (op == OP_MIN || op == OP_MAX) {
        buffer_append_byte(out, (char)best->has_measure);
        value_append(out, best->written.type != VALUE_MISSING ? best->written : best->value);
        value_append(out, best->marker);
    } else if (op == OP_FIRST || op == OP_LAST) {
        value_append(out, *(const struct value *)state);
    } else {
        buffer_append_varint(out, *(const uint64_t *)state);
    }
}

void aggregate_merge(enum op op, void *state, const char **from, struct arena *arena)
{
    if (op == OP_SUM || op == OP_AVG || op == OP_STDDEV) {
        sum_merge_encoded(state, from, arena);
        if (op == OP_STDDEV)
            sum_merge_encoded((struct sum *)state + 1, from, arena);
    } else if (op == OP_MIN || op == OP_MAX) {
        ((struct best *)state)->has_measure |= *(*from)++ != 0;
        struct value value = value_decode(from), marker = value_decode(from);
        offer(state, value, op == OP_MAX ? 1 : -1, arena);
        if (marker.type != VALUE_MISSING)
            challenge(state, marker, op == OP_MAX ? 1 : -1, arena);
    } else if (op == OP_FIRST || op == OP_LAST) {
        keep_end(op, state, value_decode(from), arena);
    } else {
        *(uint64_t *)state += varint_take(from);
    }
}

/* A number prints plainly. A time keeps its text if that is in ISO order. */
static struct value finish_best(const struct best *best, int direction)
{
    struct value written = best->written;
    if (!best->has_measure && best->marker.type != VALUE_MISSING &&
        beats(best->marker, best->value, direction))
        return best->marker;
    if (value_is_text(written) && written.size >= 10 && is_digit(written.data[0]) &&
        written.data[4] == '-' && written.data[7] == '-')
        return written;
    return number_shortest(best->value);
}

bool aggregate_finish(enum op op, const void *state, struct arena *arena, struct value *out)
{
    if (op == OP_SUM)
        return sum_total(state, arena, out);
    if (op == OP_AVG)
        *out = sum_mean(state);
    else if (op == OP_STDDEV)
        *out = sum_deviation(state, (const struct sum *)state + 1);
    else if (op == OP_MIN || op == OP_MAX)
        *out = finish_best(state, op == OP_MAX ? 1 : -1);
    else if (op == OP_FIRST || op == OP_LAST)
        *out = *(const struct value *)state;
    else
        *out = value_integer((int64_t) * (const uint64_t *)state);
    return true;
}

void quantile_begin(struct quantile *quantile, struct value fraction, uint64_t count)
{
    int128 place = (int128)fraction.units * (MAX(count, 1) - 1);
    int64_t unit = POWERS_OF_TEN[fraction.scale];
    *quantile = (struct quantile){.rank = (uint64_t)(place / unit),
                                  .weight = value_decimal((int64_t)(place % unit), fraction.scale)};
}

void quantile_pass(struct quantile *quantile, struct value number, uint64_t repeats,
                   struct arena *arena)
{
    quantile->seen += repeats;
    if (quantile->seen > quantile->rank && quantile->lower.type == VALUE_MISSING)
        quantile->lower = value_copy(number, arena);
    if (quantile->seen > quantile->rank + 1 && quantile->upper.type == VALUE_MISSING)
        quantile->upper = value_copy(number, arena);
}

bool quantile_finish(const struct quantile *quantile, struct arena *arena, struct value *out)
{
    struct value step;
    *out = number_shortest(quantile->lower);
    return !quantile->weight.units || quantile->upper.type == VALUE_MISSING ||
           (number_apply(OP_SUBTRACT, quantile->upper, quantile->lower, arena, &step) &&
            number_apply(OP_MULTIPLY, step, quantile->weight, arena, &step) &&
            number_apply(OP_ADD, quantile->lower, step, arena, out));
}
