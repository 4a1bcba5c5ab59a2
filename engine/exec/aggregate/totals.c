/* sum, avg, stddev and corr. Decimals add up in the state itself, and all else in a struct sum. */
#include "engine/exec/aggregate/aggregate.h"
#include "engine/exec/aggregate/sum.h"
#include "engine/expr/arithmetic.h"

typedef int128 loose_int128 __attribute__((aligned(8)));
typedef uint128 loose_uint128 __attribute__((aligned(8)));

/* Its units stay below 2^126, so that adding 64 bits to them needs no check. */
struct total {
    loose_int128 units;
    uint64_t form; /* the scale of the units, the most places of any term, and the count */
    struct sum *rest;
};

enum { PLACES_SHIFT = 8, COUNT_SHIFT = 16, MOST_STEP = 18 };

static inline uint64_t form_of(uint32_t scale, uint32_t places, uint64_t count)
{
    return scale | places << PLACES_SHIFT | count << COUNT_SHIFT;
}

static inline bool is_roomy(int128 units)
{
    return (uint64_t)(units >> 125) + 1 < 2;
}

static struct sum *rest_of(struct sum **rest, struct arena *arena)
{
    return *rest ? *rest : (*rest = ARENA_NEW(arena, struct sum, 1));
}

static struct exact as_written(const struct total *total)
{
    uint32_t scale = (uint8_t)total->form, places = (uint8_t)(total->form >> PLACES_SHIFT);
    if (scale == places)
        return (struct exact){total->units, places};
    if (total->units == (int64_t)total->units && scale - places <= DECIMAL_MAX_SCALE)
        return (struct exact){(int64_t)total->units / POWERS_OF_TEN[scale - places], places};
    return (struct exact){total->units / power_of_ten(scale - places), places};
}

/* Moves all to the rest, which is NULL if memory runs out. */
static struct sum *settle(struct total *total, struct arena *arena)
{
    struct sum *rest = rest_of(&total->rest, arena);
    if (rest) {
        struct exact own = as_written(total);
        sum_add_wide(rest, (uint128)own.units, own.units >> 127, own.scale, arena);
        rest->count += total->form >> COUNT_SHIFT;
        total->units = total->form = 0;
    }
    return rest;
}

static void add_apart(struct total *total, struct total term, struct arena *arena)
{
    if ((term.rest = rest_of(&total->rest, arena)))
        settle(&term, arena);
}

ALWAYS_INLINE void add(struct total *total, int128 units, uint64_t form, struct arena *arena)
{
    struct exact own = {total->units, (uint8_t)total->form}, term = {units, (uint8_t)form};
    if (!total->form) {
        own.scale = term.scale;
    } else if (own.scale != term.scale && !exact_align(&own, &term)) {
        add_apart(total, (struct total){units, form, NULL}, arena);
        return;
    }
    if (UNLIKELY(!is_roomy(own.units) || !is_roomy(term.units))) {
        add_apart(total, (struct total){units, form, NULL}, arena);
        return;
    }
    total->units = own.units + term.units;
    total->form = form_of(
        own.scale, MAX((uint8_t)(total->form >> PLACES_SHIFT), (uint8_t)(form >> PLACES_SHIFT)),
        (total->form >> COUNT_SHIFT) + (form >> COUNT_SHIFT));
}

static void add_any(struct total *total, struct value number, struct arena *arena)
{
    if (number.type == VALUE_DECIMAL)
        add(total, number.units, form_of(number.scale, number.scale, 1), arena);
    else if (number.type != VALUE_MISSING && rest_of(&total->rest, arena))
        sum_add(total->rest, number, arena);
}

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
    const uint16_t usual = (uint16_t)form_of(scale, scale, 0);
    for (size_t row = 0; row < states.count; row++) {
        struct total *total = state_of(&states, row);
        if (flags && flags[row])
            continue;
        if (LIKELY((uint16_t)total->form == usual)) {
            total->units += units[row];
            total->form += form_of(0, 0, 1);
        } else {
            add(total, units[row], form_of(scale, places_at(numbers, row), 1),
                &states.memory->kept);
        }
    }
}

static void add_wides(struct states states, const struct vector *numbers)
{
    for (size_t row = 0; row < states.count; row++) {
        struct total *total = state_of(&states, row);
        struct exact term = vector_exact(numbers, row);
        if (numbers->is_trimmed && term.scale > (uint8_t)(total->form >> PLACES_SHIFT))
            term = exact_shortest(term);
        if (!vector_flag(numbers, row))
            add(total, term.units, form_of(term.scale, term.scale, 1), &states.memory->kept);
    }
}

/* Skips the rows with a flag in `flags`, which has at least the vector's own. */
static void add_regular(struct states states, const struct vector *numbers, const uint8_t *flags)
{
    if (numbers->type == VALUE_DECIMAL && !flags)
        add_decimals(states, numbers, NULL);
    else if (numbers->type == VALUE_DECIMAL)
        add_decimals(states, numbers, flags);
    else if (numbers->type == VALUE_WIDE && flags == numbers->flags)
        add_wides(states, numbers);
    else
        for (size_t row = 0; row < states.count; row++)
            if (!flags || !flags[row])
                add_any(state_of(&states, row), vector_cell(numbers, row), &states.memory->kept);
}

static void update_total(struct states states, const struct vector *const *args)
{
    add_regular(states, args[0], args[0]->flags);
    FOR_ODD_ROWS (row, args[0], (uint32_t)states.count)
        add_any(state_of(&states, row), args[0]->cells[row], &states.memory->kept);
}

static void encode_total(const void *state, struct buffer *out)
{
    const struct total *total = state;
    char *to = buffer_reserve(out, 1 + 3 * sizeof(uint64_t));
    if (!to)
        return;
    bool is_long = total->units != (int64_t)total->units;
    *to++ = (char)(is_long | (total->rest != NULL) << 1);
    to = store_u64(store_u64(to, total->form), (uint64_t)total->units);
    buffer_commit(out, is_long ? store_u64(to, (uint64_t)(total->units >> 64)) : to);
    if (total->rest)
        sum_encode(total->rest, out);
}

static void merge_rest(struct sum **rest, const char **from, struct arena *arena)
{
    struct sum *sum = rest_of(rest, arena);
    sum_merge_encoded(sum ? sum : &(struct sum){0}, from, arena);
}

static void merge_total(void *state, const char **from, struct state_memory *memory)
{
    const char *at = *from;
    int128 units = (int64_t)load_u64(at + 9);
    if (*at & 1)
        units = (int128)((uint128)load_u64(at + 17) << 64 | (uint64_t)units);
    add(state, units, load_u64(at + 1), &memory->kept);
    *from += *at & 1 ? 25 : 17;
    if (*at & 2)
        merge_rest(&((struct total *)state)->rest, from, &memory->kept);
}

static struct sum whole(struct total *total, struct arena *arena)
{
    const struct sum *rest = total->rest ? settle(total, arena) : NULL;
    struct exact own = as_written(total);
    return rest ? *rest
                : (struct sum){.decimal = own.units,
                               .scale = (uint16_t)own.scale,
                               .count = total->form >> COUNT_SHIFT};
}

static bool finish_sum(const struct expr *call, void *state, struct state_memory *memory,
                       struct arena *arena, struct value *out)
{
    struct sum sum = whole(state, &memory->kept);
    return sum_total(&sum, arena, out);
}

static bool finish_avg(const struct expr *call, void *state, struct state_memory *memory,
                       struct arena *arena, struct value *out)
{
    struct sum sum = whole(state, &memory->kept);
    *out = sum_mean(&sum);
    return true;
}

const struct aggregate SUM = {sizeof(struct total), update_total, encode_total, merge_total,
                              .finish = finish_sum};
const struct aggregate AVG = {sizeof(struct total), update_total, encode_total, merge_total,
                              .finish = finish_avg};

/* A sum of products of two decimals, in 256 bits, since those of 17 digits soon pass 128. */
struct products {
    loose_uint128 low;
    loose_int128 high;
    uint64_t scale;
    struct sum *rest;
};

static void settle_products(struct products *own, struct sum **rest, struct arena *arena)
{
    if ((own->low || own->high) && rest_of(rest, arena))
        sum_add_wide(*rest, own->low, own->high, (uint32_t)own->scale, arena);
    own->low = own->high = 0;
}

/* False unless it is below 2^190 and the step is short. */
ALWAYS_INLINE bool scale_products(struct products *own, uint64_t scale)
{
    if (scale - own->scale > MOST_STEP || (uint128)(own->high >> 62) + 1 > 1)
        return false;
    uint64_t factor = (uint64_t)POWERS_OF_TEN[scale - own->scale];
    uint128 first = (uint128)(uint64_t)own->low * factor;
    uint128 second = (uint128)(uint64_t)(own->low >> 64) * factor + (first >> 64);
    own->low = second << 64 | (uint64_t)first;
    own->high = (int128)(int64_t)own->high * (int64_t)factor + (int128)(second >> 64);
    own->scale = scale;
    return true;
}

ALWAYS_INLINE void add_products(struct products *own, struct products term, struct arena *arena)
{
    if (own->scale != term.scale && !(own->scale > term.scale ? scale_products(&term, own->scale)
                                                              : scale_products(own, term.scale))) {
        settle_products(own, &own->rest, arena);
        own->scale = term.scale;
    }
    own->low += term.low;
    own->high += term.high + (own->low < term.low);
}

static inline bool is_short(const struct vector *numbers, size_t row)
{
    return !vector_flag(numbers, row) &&
           (numbers->type == VALUE_DECIMAL ||
            (numbers->type == VALUE_WIDE && numbers->wides[row] == (int64_t)numbers->wides[row] &&
             numbers->places[row] <= DECIMAL_MAX_SCALE));
}

static void update_products(struct states states, const struct vector *x, const struct vector *y,
                            const uint8_t *skipped)
{
    struct arena *arena = &states.memory->kept;
    bool are_plain = x->type == VALUE_DECIMAL && y->type == VALUE_DECIMAL && !x->flags && !y->flags;
    for (size_t row = 0; are_plain && !skipped && row < states.count; row++) {
        int128 product = (int128)x->units[row] * y->units[row];
        add_products(state_of(&states, row),
                     (struct products){(uint128)product, product >> 127, x->scale + y->scale, NULL},
                     arena);
    }
    for (size_t row = 0; (!are_plain || skipped) && row < states.count; row++) {
        struct products *own = state_of(&states, row);
        if (skipped && skipped[row] == ROW_MISSING)
            continue;
        if (is_short(x, row) && is_short(y, row)) {
            struct exact a = vector_exact(x, row), b = vector_exact(y, row);
            int128 product = (int128)(int64_t)a.units * (int64_t)b.units;
            add_products(
                own, (struct products){(uint128)product, product >> 127, a.scale + b.scale, NULL},
                arena);
        } else if (rest_of(&own->rest, arena)) {
            sum_add_product(own->rest, vector_cell(x, row), vector_cell(y, row), arena);
        }
    }
}

static void encode_products(const struct products *own, struct buffer *out)
{
    buffer_append(out, own, offsetof(struct products, scale) + 1);
    buffer_append_byte(out, (char)(own->rest != NULL));
    if (own->rest)
        sum_encode(own->rest, out);
}

static void merge_products(struct products *own, const char **from, struct arena *arena)
{
    struct products term = {0};
    memcpy(&term, *from, offsetof(struct products, scale) + 1);
    *from += offsetof(struct products, scale) + 2;
    /* Each sum stays far enough from the top for any number of others to be added. */
    if ((uint128)(term.high >> 62) + 1 > 1)
        settle_products(&term, &own->rest, arena);
    add_products(own, term, arena);
    if ((*from)[-1])
        merge_rest(&own->rest, from, arena);
}

static struct sum whole_products(struct products *own, struct arena *arena)
{
    settle_products(own, &own->rest, arena);
    return own->rest ? *own->rest : (struct sum){0};
}

struct deviation {
    struct total total;
    struct products squares;
};

static struct states member(struct states states, size_t offset)
{
    states.offset += offset;
    return states;
}

static void update_deviation(struct states states, const struct vector *const *args)
{
    update_total(states, args);
    update_products(member(states, offsetof(struct deviation, squares)), args[0], args[0],
                    args[0]->flags);
}

static void encode_deviation(const void *state, struct buffer *out)
{
    encode_total(state, out);
    encode_products(&((const struct deviation *)state)->squares, out);
}

static void merge_deviation(void *state, const char **from, struct state_memory *memory)
{
    merge_total(state, from, memory);
    merge_products(&((struct deviation *)state)->squares, from, &memory->kept);
}

static bool finish_deviation(const struct expr *call, void *state, struct state_memory *memory,
                             struct arena *arena, struct value *out)
{
    struct sum sum = whole(state, &memory->kept);
    struct sum squares = whole_products(&((struct deviation *)state)->squares, &memory->kept);
    *out = sum_deviation(&sum, &squares);
    return true;
}

const struct aggregate STDDEV = {sizeof(struct deviation), update_deviation, encode_deviation,
                                 merge_deviation, .finish = finish_deviation};

struct correlation {
    struct deviation sides[2];
    struct products both;
};

/* A row counts only if it has both values. */
static void update_correlation(struct states states, const struct vector *const *args)
{
    uint8_t room[BATCH_ROWS], *flags = args[0]->flags || args[1]->flags ? room : NULL;
    for (size_t row = 0; flags && row < states.count; row++) {
        unsigned either = vector_flag(args[0], row) | vector_flag(args[1], row);
        flags[row] = either & ROW_MISSING ? ROW_MISSING : (uint8_t)either;
    }
    for (size_t side = 0; side < 2; side++) {
        struct states own = member(states, side * sizeof(struct deviation));
        add_regular(own, args[side], flags);
        for (size_t row = 0; flags && row < states.count; row++)
            if (flags[row] == ROW_ODD)
                add_any(state_of(&own, row), vector_cell(args[side], row), &states.memory->kept);
        update_products(member(own, offsetof(struct deviation, squares)), args[side], args[side],
                        flags);
    }
    update_products(member(states, offsetof(struct correlation, both)), args[0], args[1], flags);
}

static void encode_correlation(const void *state, struct buffer *out)
{
    const struct correlation *own = state;
    encode_deviation(&own->sides[0], out);
    encode_deviation(&own->sides[1], out);
    encode_products(&own->both, out);
}

static void merge_correlation(void *state, const char **from, struct state_memory *memory)
{
    struct correlation *own = state;
    merge_deviation(&own->sides[0], from, memory);
    merge_deviation(&own->sides[1], from, memory);
    merge_products(&own->both, from, &memory->kept);
}

static bool finish_correlation(const struct expr *call, void *state, struct state_memory *memory,
                               struct arena *arena, struct value *out)
{
    struct correlation *own = state;
    struct sum sums[2], squares[2], both = whole_products(&own->both, &memory->kept);
    for (size_t side = 0; side < 2; side++) {
        sums[side] = whole(&own->sides[side].total, &memory->kept);
        squares[side] = whole_products(&own->sides[side].squares, &memory->kept);
    }
    *out = sum_correlation(&sums[0], &sums[1], &squares[0], &squares[1], &both);
    return true;
}

const struct aggregate CORR = {sizeof(struct correlation), update_correlation, encode_correlation,
                               merge_correlation, .finish = finish_correlation};
