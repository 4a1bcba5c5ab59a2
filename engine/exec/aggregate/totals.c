/* sum, avg, stddev, var and corr. Each state is some totals side by side. */
#include "engine/exec/aggregate/aggregate.h"
#include "engine/exec/aggregate/total.h"
#include "engine/expr/arithmetic.h"
#include "engine/expr/decimals.h"

static inline uint32_t places_at(const struct vector *numbers, size_t row)
{
    if (numbers->is_trimmed)
        return vector_decimal(numbers, row).scale;
    return numbers->places ? numbers->places[row] : numbers->scale;
}

ALWAYS_INLINE void add_decimals(struct states states, const struct vector *numbers,
                                const uint8_t *flags)
{
    const int64_t *units = numbers->units;
    const uint32_t scale = numbers->scale;
    for (size_t row = 0; row < states.count; row++) {
        struct total *total = state_of(&states, row);
        /* Once a total has as many places as there can be, the row's own do not matter. */
        if ((!flags || !flags[row]) &&
            !total_add_alike(total, units[row], total_form(scale, scale, 1)))
            total_add(total, units[row], total_form(scale, places_at(numbers, row), 1),
                      &states.memory->kept);
    }
}

/* Adds each group's terms up first. False, with nothing done, if their own places would matter. */
static bool add_by_tally(struct states states, const int64_t *units, uint32_t scale, bool are_alike)
{
    struct tally *tally = states.tally;
    const uint64_t *counts = tally_counts(tally);
    uint64_t sums[MOST_TALLIED];
    for (uint32_t place = 0; !are_alike && place < tally->size; place++)
        if (counts[place] && total_places((void *)(tally->entries[place] + states.offset)) < scale)
            return false;
    tally_add_up(tally, units, sums);
    for (uint32_t place = 0; place < tally->size; place++)
        if (counts[place])
            total_add((void *)(tally->entries[place] + states.offset), (int64_t)sums[place],
                      total_form(scale, scale, counts[place]), &states.memory->kept);
    return true;
}

static bool may_tally(const struct states *states, const struct vector *numbers, unsigned most_bits)
{
    return states->tally && numbers->type == VALUE_DECIMAL &&
           decimals_bits(numbers, (uint32_t)states->count) <= most_bits;
}

static void add_wides(struct states states, const struct vector *numbers, const uint8_t *flags)
{
    for (size_t row = 0; row < states.count; row++) {
        struct total *total = state_of(&states, row);
        struct exact term = vector_exact(numbers, row);
        if (numbers->is_trimmed && term.scale > total_places(total))
            term = exact_shortest(term);
        if (!flags || !flags[row])
            total_add_any(total, term.units, total_form(term.scale, term.scale, 1),
                          &states.memory->kept);
    }
}

/* `flags` has at least the vector's own. The rows that are missing there are left out. */
static void add_numbers(struct states states, const struct vector *numbers, const uint8_t *flags)
{
    bool is_exact = vector_is_exact(numbers), is_typed = vector_is_number(numbers);
    if (!flags && may_tally(&states, numbers, MOST_TALLIED_BITS) &&
        add_by_tally(states, numbers->units, numbers->scale,
                     !numbers->places && !numbers->is_trimmed))
        return;
    if (numbers->type == VALUE_WIDE)
        add_wides(states, numbers, flags);
    else if (is_exact && flags)
        add_decimals(states, numbers, flags);
    else if (is_exact)
        add_decimals(states, numbers, NULL);
    else if (is_typed)
        totals_add_doubles(states, numbers->reals, NULL, flags);
    if (is_typed && !(flags && memchr(flags, ROW_ODD, states.count)))
        return;
    for (size_t row = 0; row < states.count; row++)
        if (flags && flags[row] ? flags[row] == ROW_ODD : !is_typed)
            total_add_value(state_of(&states, row), vector_cell(numbers, row),
                            &states.memory->kept);
}

static inline bool is_short(const struct vector *numbers, size_t row)
{
    return numbers->type == VALUE_DECIMAL ||
           (numbers->type == VALUE_WIDE && numbers->wides[row] == (int64_t)numbers->wides[row] &&
            numbers->places[row] <= DECIMAL_MAX_SCALE);
}

KERNEL void multiply(const int64_t *a, const int64_t *b, size_t count, int64_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = a[i] * b[i];
}

static void add_products(struct states states, const struct vector *x, const struct vector *y,
                         const uint8_t *flags)
{
    struct arena *arena = &states.memory->kept;
    if (!flags && may_tally(&states, x, MOST_TALLIED_BITS / 2) &&
        may_tally(&states, y, MOST_TALLIED_BITS / 2)) {
        int64_t products[BATCH_ROWS];
        multiply(x->units, y->units, states.count, products);
        add_by_tally(states, products, x->scale + y->scale, true);
        return;
    }
    if (x->type == VALUE_DECIMAL && y->type == VALUE_DECIMAL && !flags) {
        const int64_t *a = x->units, *b = y->units;
        uint64_t form = total_form(x->scale + y->scale, x->scale + y->scale, 1);
        for (size_t row = 0; row < states.count; row++)
            total_add(state_of(&states, row), (int128)a[row] * b[row], form, arena);
        return;
    }
    bool are_doubles = x->type == VALUE_DOUBLE && y->type == VALUE_DOUBLE;
    if (are_doubles)
        totals_add_doubles(states, x->reals, y->reals, flags);
    for (size_t row = 0; row < states.count && (flags || !are_doubles); row++) {
        unsigned flag = flags ? flags[row] : 0;
        if (!flag && is_short(x, row) && is_short(y, row)) {
            struct exact a = vector_exact(x, row), b = vector_exact(y, row);
            total_add(state_of(&states, row), (int128)(int64_t)a.units * (int64_t)b.units,
                      total_form(a.scale + b.scale, a.scale + b.scale, 1), arena);
        } else if (flag ? flag != ROW_MISSING : !are_doubles) {
            total_add_product(state_of(&states, row), vector_cell(x, row), vector_cell(y, row),
                              arena);
        }
    }
}

static struct states nth_total(struct states states, size_t place)
{
    states.offset += place * sizeof(struct total);
    return states;
}

static void update_sum(struct states states, const struct vector *const *args)
{
    add_numbers(states, args[0], args[0]->flags);
}

static void update_deviation(struct states states, const struct vector *const *args)
{
    add_numbers(states, args[0], args[0]->flags);
    add_products(nth_total(states, 1), args[0], args[0], args[0]->flags);
}

enum { OF_X, OF_Y, OF_XX, OF_YY, OF_XY, CORRELATION_TOTALS };

/* A row counts only if it has both values. */
static void update_correlation(struct states states, const struct vector *const *args)
{
    uint8_t room[BATCH_ROWS], *flags = args[0]->flags || args[1]->flags ? room : NULL;
    for (size_t row = 0; flags && row < states.count; row++) {
        unsigned either = vector_flag(args[0], row) | vector_flag(args[1], row);
        flags[row] = either & ROW_MISSING ? ROW_MISSING : (uint8_t)either;
    }
    for (size_t side = 0; side < 2; side++) {
        add_numbers(nth_total(states, OF_X + side), args[side], flags);
        add_products(nth_total(states, OF_XX + side), args[side], args[side], flags);
    }
    add_products(nth_total(states, OF_XY), args[0], args[1], flags);
}

static inline struct value with_sign(struct value number, int sign, struct arena *arena)
{
    if (LIKELY(number.type == VALUE_DECIMAL && number.units != INT64_MIN))
        return value_decimal(sign * number.units, number.scale);
    number_apply(OP_MULTIPLY, number, value_integer(sign), arena, &number);
    return number;
}

/* Totals are exact, so a term that is taken back leaves no trace in their value. */
static void add_to_sum(void *state, const struct value *args, int sign, struct arena *arena)
{
    struct total *total = state;
    if (LIKELY(args->type == VALUE_DECIMAL))
        total_add(total, (int128)sign * args->units, total_form(args->scale, args->scale, 1),
                  arena);
    else
        total_add_value(total, sign > 0 ? args[0] : with_sign(args[0], sign, arena), arena);
    total->form -= sign < 0 ? total_form(0, 0, 2) : 0;
}

static void add_to_deviation(void *state, const struct value *args, int sign, struct arena *arena)
{
    add_to_sum(state, args, sign, arena);
    total_add_product((struct total *)state + 1, with_sign(args[0], sign, arena), args[0], arena);
}

static void add_to_correlation(void *state, const struct value *args, int sign, struct arena *arena)
{
    struct total *totals = state;
    for (size_t side = 0; side < 2; side++) {
        add_to_sum(&totals[OF_X + side], &args[side], sign, arena);
        total_add_product(&totals[OF_XX + side], with_sign(args[side], sign, arena), args[side],
                          arena);
    }
    total_add_product(&totals[OF_XY], with_sign(args[0], sign, arena), args[1], arena);
}

static bool finish_sum(const struct expr *call, void *state, struct state_memory *memory,
                       struct arena *arena, struct value *out)
{
    struct sum sum = total_as_sum(state, &memory->kept);
    return sum_total(&sum, arena, out);
}

static bool finish_avg(const struct expr *call, void *state, struct state_memory *memory,
                       struct arena *arena, struct value *out)
{
    const struct total *total = state;
    uint64_t count = total->form >> COUNT_SHIFT, scale = (uint8_t)total->form;
    /* Doubles hold both exactly, so their quotient is rounded once, as below. */
    if (LIKELY(count && count >> 23 == 0 && scale <= 9 &&
               (uint64_t)total->units + (1ULL << 53) <= 1ULL << 54)) {
        *out = value_double((double)total->units / (double)((int64_t)count * POWERS_OF_TEN[scale]));
        return true;
    }
    struct sum sum = total_as_sum(state, &memory->kept);
    *out = sum_mean(&sum);
    return true;
}

static bool finish_deviation(const struct expr *call, void *state, struct state_memory *memory,
                             struct arena *arena, struct value *out)
{
    struct sum sum = total_as_sum(state, &memory->kept);
    struct sum squares = total_as_sum((struct total *)state + 1, &memory->kept);
    *out = sum_variance(&sum, &squares, call->op == OP_STDDEV);
    return true;
}

static bool finish_correlation(const struct expr *call, void *state, struct state_memory *memory,
                               struct arena *arena, struct value *out)
{
    struct sum sums[CORRELATION_TOTALS];
    for (size_t place = 0; place < CORRELATION_TOTALS; place++)
        sums[place] = total_as_sum((struct total *)state + place, &memory->kept);
    *out = sum_correlation(&sums[OF_X], &sums[OF_Y], &sums[OF_XX], &sums[OF_YY], &sums[OF_XY]);
    return true;
}

/* An aggregate whose state is so many totals. */
#define DEFINE_TOTALS(name, count, update, add_one, finish)                                        \
    static void encode_##name(const void *state, struct buffer *out)                               \
    {                                                                                              \
        for (size_t place = 0; place < (count); place++)                                           \
            total_encode((const struct total *)state + place, out);                                \
    }                                                                                              \
    static void merge_##name(void *state, const char **from, struct state_memory *memory)          \
    {                                                                                              \
        for (size_t place = 0; place < (count); place++)                                           \
            total_merge((struct total *)state + place, from, &memory->kept);                       \
    }                                                                                              \
    const struct aggregate name = {(count) * sizeof(struct total),                                 \
                                   update,                                                         \
                                   encode_##name,                                                  \
                                   merge_##name,                                                   \
                                   finish,                                                         \
                                   .add = (add_one)}

DEFINE_TOTALS(SUM, 1, update_sum, add_to_sum, finish_sum);
DEFINE_TOTALS(AVG, 1, update_sum, add_to_sum, finish_avg);
DEFINE_TOTALS(STDDEV, 2, update_deviation, add_to_deviation, finish_deviation);
DEFINE_TOTALS(CORR, CORRELATION_TOTALS, update_correlation, add_to_correlation, finish_correlation);
