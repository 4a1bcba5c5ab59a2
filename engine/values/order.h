/*
 * The one order of values: numbers, times, clock readings, text by bytes, then missing. It exists
 * as a comparison and as keys for memcmp. Both take values that were already read: text is just
 * text. No key is the start of another, so keys may be joined end to end.
 */
#pragma once

#include "engine/base/buffer.h"
#include "engine/values/value.h"

int order_compare_mixed(struct value a, struct value b);

static inline int order_compare(struct value a, struct value b)
{
    if (LIKELY(a.type == VALUE_DECIMAL && b.type == VALUE_DECIMAL && a.scale == b.scale))
        return COMPARE(a.units, b.units);
    return order_compare_mixed(a, b);
}

static inline size_t order_key_bound(struct value value)
{
    return VALUE_FORMAT_BYTES + (value_has_bytes(value) ? 2 * (size_t)value.size : 0);
}

/* Missing stays last when descending. It may spoil the slack after the end, which it returns. */
char *order_key_put(char *to, struct value value, bool descending);

enum ordered_kind { ORDERED_NUMBER, ORDERED_TIME, ORDERED_CLOCK, ORDERED_TEXT, ORDERED_MISSING };
/* Of an ascending key. A missing value's is the same in both directions. */
enum ordered_kind order_key_kind(const char *key);

static inline void order_key_append(struct buffer *key, struct value value, bool descending)
{
    char *room = buffer_reserve(key, order_key_bound(value));
    if (room)
        buffer_commit(key, order_key_put(room, value, descending));
}

/* A word that never falls as values rise, so that a lower rank means an earlier value. */
uint64_t order_rank(struct value value);
#define RANK_LIMIT ((uint64_t)3 << 62) /* which only a missing value's passes */

static inline uint64_t order_rank_of_real(double real)
{
    uint64_t bits = load_u64(&(double){real + 0.0});
    return (bits ^ ((uint64_t)((int64_t)bits >> 63) | (uint64_t)1 << 63)) >> 2;
}

static inline uint64_t order_rank_of_time(int64_t seconds)
{
    return (uint64_t)seconds + ((uint64_t)3 << 61);
}

static inline uint64_t order_rank_of_text(struct text text)
{
    return __builtin_bswap64(load_prefix(text.data, text.size)) >> 2 | (uint64_t)2 << 62;
}
