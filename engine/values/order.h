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

/* Missing stays last when descending. */
void order_key_append(struct buffer *key, struct value value, bool descending);

/*
 * A key that sorts like the value that `text` spells, and is equal only for equal text.
 * Every key of one sort must use the same dialect, or one text could get two keys.
 */
void order_key_append_text(struct buffer *key, struct text text, unsigned dialect,
                           struct arena *arena);
