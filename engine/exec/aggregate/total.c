#include "engine/exec/aggregate/total.h"

/* 256 bits, since squares of 17 digits soon pass 128. */
struct wide_number {
    uint128 low;
    int128 high;
    uint32_t scale;
};

/* It stays below 2^254, and no term reaches 2^190, so adding needs no check. */
struct wide_total {
    struct wide_number number;
    struct sum rest; /* doubles, and decimals whose scale is far from the number's */
};

static inline bool is_wide(const struct total *total)
{
    return (uint8_t)total->form == TOTAL_IS_WIDE;
}

static inline struct wide_number widened(int128 units, uint32_t scale)
{
    return (struct wide_number){(uint128)units, units >> 127, scale};
}

static inline struct wide_total *wide_of(struct total *total, struct arena *arena)
{
    if (LIKELY(is_wide(total)))
        return total->wide;
    struct wide_total *wide = ARENA_NEW(arena, struct wide_total, 1);
    if (wide) {
        wide->number = widened(total->units, (uint8_t)total->form);
        total->wide = wide;
        total->form |= TOTAL_IS_WIDE;
    }
    return wide;
}

static inline bool is_small(const struct wide_number *number)
{
    return (uint128)(number->high >> 62) + 1 <= 1;
}

/* For a small number, and at most DECIMAL_MAX_SCALE more places. */
ALWAYS_INLINE struct wide_number at_scale(struct wide_number number, uint32_t scale)
{
    int64_t factor = POWERS_OF_TEN[scale - number.scale];
    uint128 first = (uint128)(uint64_t)number.low * (uint64_t)factor;
    uint128 second = (uint128)(uint64_t)(number.low >> 64) * (uint64_t)factor + (first >> 64);
    return (struct wide_number){second << 64 | (uint64_t)first,
                                (int128)(int64_t)number.high * factor + (int128)(second >> 64),
                                scale};
}

ALWAYS_INLINE bool scale_up(struct wide_number *number, uint32_t scale)
{
    if (scale - number->scale > DECIMAL_MAX_SCALE || !is_small(number))
        return false;
    *number = at_scale(*number, scale);
    return true;
}

ALWAYS_INLINE void add_at_scale(struct wide_number *own, struct wide_number term)
{
    own->low += term.low;
    own->high += term.high + (own->low < term.low);
}

/* Its places past those of every term are zeros, and are dropped. */
static void move_to_rest(const struct total *total, struct wide_number *number, struct arena *arena)
{
    sum_add_wide(&total->wide->rest, number->low, number->high, number->scale,
                 MIN(total_places(total), number->scale), arena);
    number->low = number->high = 0;
}

static void scale_own(struct total *total, uint32_t scale, struct arena *arena)
{
    struct wide_number *own = &total->wide->number;
    if (own->scale > scale || !scale_up(own, scale)) {
        move_to_rest(total, own, arena);
        own->scale = scale;
    }
}

ALWAYS_INLINE void add_wide(struct total *total, struct wide_number term, struct arena *arena)
{
    struct wide_number *own = &total->wide->number;
    if (UNLIKELY(own->scale < term.scale || !scale_up(&term, own->scale)))
        scale_own(total, term.scale, arena);
    add_at_scale(own, term);
}

static inline void add_form(struct total *total, uint64_t form)
{
    total->form =
        total_form((uint8_t)total->form, MAX(total_places(total), (uint8_t)(form >> PLACES_SHIFT)),
                   (total->form >> COUNT_SHIFT) + (form >> COUNT_SHIFT));
}

static inline bool add_narrow(struct total *total, int64_t units, uint32_t scale)
{
    uint32_t own_scale = (uint8_t)total->form, both = MAX(own_scale, scale);
    int64_t own;
    if (both - MIN(own_scale, scale) > DECIMAL_MAX_SCALE ||
        __builtin_mul_overflow(total->units, POWERS_OF_TEN[both - own_scale], &own) ||
        __builtin_mul_overflow(units, POWERS_OF_TEN[both - scale], &units) ||
        __builtin_add_overflow(own, units, &own))
        return false;
    total->units = own;
    total->form += both - own_scale;
    return true;
}

__attribute__((noinline)) static void add_slowly(struct total *total, int128 units, uint32_t scale,
                                                 struct arena *arena)
{
    if ((is_wide(total) || units != (int64_t)units || !add_narrow(total, (int64_t)units, scale)) &&
        wide_of(total, arena))
        add_wide(total, widened(units, scale), arena);
}

void total_add_any(struct total *total, int128 units, uint64_t form, struct arena *arena)
{
    uint32_t scale = (uint8_t)form;
    if (LIKELY(total_places(total) >= (uint8_t)(form >> PLACES_SHIFT)))
        total->form += form >> COUNT_SHIFT << COUNT_SHIFT;
    else
        add_form(total, form);
    if (!is_wide(total) || total->wide->number.scale - scale > DECIMAL_MAX_SCALE) {
        add_slowly(total, units, scale, arena);
        return;
    }
    struct wide_number *own = &total->wide->number;
    add_at_scale(own, at_scale(widened(units, scale), own->scale));
}

ALWAYS_INLINE void add_double(struct total *total, double real, struct arena *arena)
{
    if (!wide_of(total, arena))
        return;
    total->form += total_form(0, 0, 1);
    sum_add_double(&total->wide->rest, real, arena);
}

void total_add_value(struct total *total, struct value number, struct arena *arena)
{
    struct exact exact;
    if (exact_of(number, &exact))
        total_add(total, exact.units, total_form(exact.scale, exact.scale, 1), arena);
    else
        add_double(total, number.real, arena);
}

void total_add_product(struct total *total, struct value a, struct value b, struct arena *arena)
{
    if (a.type == VALUE_DECIMAL && b.type == VALUE_DECIMAL)
        total_add(total, (int128)a.units * b.units,
                  total_form(a.scale + b.scale, a.scale + b.scale, 1), arena);
    else if (wide_of(total, arena))
        sum_add_product(&total->wide->rest, a, b, arena);
}

void totals_add_doubles(struct states states, const double *x, const double *y,
                        const uint8_t *flags)
{
    enum { AHEAD = 12 };
    struct arena *arena = &states.memory->kept;
    for (size_t row = 0; row < states.count; row++) {
        /* With many groups, each wide total is a miss of the processor's cache. */
        const struct total *later = state_of(&states, MIN(row + AHEAD, states.count - 1));
        __builtin_prefetch(state_of(&states, MIN(row + 2 * (size_t)AHEAD, states.count - 1)), 1);
        if (is_wide(later)) {
            __builtin_prefetch(&later->wide->rest.exponent, 1);
            __builtin_prefetch(&later->wide->rest.binary, 1);
        }
        struct total *total = state_of(&states, row);
        if (flags && flags[row])
            continue;
        if (!y)
            add_double(total, x[row], arena);
        else if (wide_of(total, arena))
            sum_add_double_product(&total->wide->rest, x[row], y[row], arena);
    }
}

void total_encode(const struct total *total, struct buffer *out)
{
    char *to = buffer_reserve(out, 2 * VARINT_MAX_BYTES);
    if (!to)
        return;
    /* The count, which is mostly small, goes first. */
    to = varint_put(to, total->form >> COUNT_SHIFT);
    to = store_u32(to, (uint32_t)total->form) - 2;
    buffer_commit(out, is_wide(total) ? to : store_u64(to, (uint64_t)total->units));
    if (is_wide(total)) {
        buffer_append(out, &total->wide->number,
                      offsetof(struct wide_number, scale) + sizeof(uint32_t));
        sum_encode(&total->wide->rest, out);
    }
}

void total_merge(struct total *total, const char **from, struct arena *arena)
{
    uint64_t form = varint_take(from) << COUNT_SHIFT;
    form |= (uint16_t)load_u32(*from);
    if (LIKELY((uint8_t)form != TOTAL_IS_WIDE)) {
        total_add(total, (int64_t)load_u64(*from + 2), form, arena);
        *from += 10;
        return;
    }
    struct wide_number term;
    size_t size = offsetof(struct wide_number, scale) + sizeof(uint32_t);
    memcpy(&term, *from + 2, size);
    *from += 2 + size;
    struct wide_total *wide = wide_of(total, arena);
    add_form(total, form);
    if (wide && is_small(&term))
        add_wide(total, term, arena);
    else if (wide)
        move_to_rest(total, &term, arena);
    sum_merge_encoded(wide ? &wide->rest : &(struct sum){0}, from, arena);
}

struct sum total_as_sum(struct total *total, struct arena *arena)
{
    uint32_t places = total_places(total), zeros = (uint8_t)total->form - places;
    struct sum sum = {.scale = (uint16_t)places};
    if (is_wide(total)) {
        move_to_rest(total, &total->wide->number, arena);
        sum = total->wide->rest;
    } else if (zeros <= DECIMAL_MAX_SCALE) {
        sum.decimal = zeros ? total->units / POWERS_OF_TEN[zeros] : total->units;
    }
    sum.count = total->form >> COUNT_SHIFT;
    return sum;
}
