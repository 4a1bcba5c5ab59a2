/*
 * An exact running total and its count, in 16 bytes. Decimals add up in 64 bits while they can.
 * After that, or once a double comes, the total moves out to a wide form. A zeroed one is empty.
 * Running out of memory sets arena->failed.
 */
#pragma once

#include "engine/exec/aggregate/aggregate.h"
#include "engine/exec/aggregate/sum.h"
#include "engine/values/number.h"

struct total {
    union {
        int64_t units;
        struct wide_total *wide;
    };
    /* The scale of the units, or TOTAL_IS_WIDE; the most places that a term had; and the count. */
    uint64_t form;
};

enum { TOTAL_IS_WIDE = 255, PLACES_SHIFT = 8, COUNT_SHIFT = 16 };

static inline uint64_t total_form(uint32_t scale, uint32_t places, uint64_t count)
{
    return scale | places << PLACES_SHIFT | count << COUNT_SHIFT;
}

static inline uint32_t total_places(const struct total *total)
{
    return (uint8_t)(total->form >> PLACES_SHIFT);
}

/* `form` describes the term, which may itself be a total. */
void total_add_any(struct total *total, int128 units, uint64_t form, struct arena *arena);

/* Adds a term that changes neither the scale nor the places, or returns false. */
ALWAYS_INLINE bool total_add_alike(struct total *total, int64_t units, uint64_t form)
{
    int64_t sum;
    if (UNLIKELY((uint16_t)total->form != (uint16_t)form) ||
        UNLIKELY(__builtin_add_overflow(total->units, units, &sum)))
        return false;
    total->units = sum;
    total->form += form >> COUNT_SHIFT << COUNT_SHIFT;
    return true;
}

ALWAYS_INLINE void total_add(struct total *total, int128 units, uint64_t form, struct arena *arena)
{
    if (units == (int64_t)units && total_add_alike(total, (int64_t)units, form))
        return;
    if (units == (int64_t)units && !total->form)
        *total = (struct total){.units = (int64_t)units, .form = form};
    else
        total_add_any(total, units, form, arena);
}

/* Adds x, or with y the products, to the totals of the rows that have no flag. */
void totals_add_doubles(struct states states, const double *x, const double *y,
                        const uint8_t *flags);
/* These take any numbers. */
void total_add_value(struct total *total, struct value number, struct arena *arena);
void total_add_product(struct total *total, struct value a, struct value b, struct arena *arena);

void total_encode(const struct total *total, struct buffer *out);
void total_merge(struct total *total, const char **from, struct arena *arena);
/* The same total as a sum, which may share its memory. */
struct sum total_as_sum(struct total *total, struct arena *arena);
