/* Settles how a file spells numbers and dates, from the values at its head. */
#pragma once

#include "engine/values/value.h"

/* What one column's values show. Starts zeroed. */
struct style_votes {
    uint32_t measures, words;
    uint32_t point, comma, open_mark, day_first, month_first;
};

/* A column that starts with many words and nothing else is not looked at further. */
static inline bool style_is_decided(const struct style_votes *votes)
{
    return votes->words >= 32 && !votes->measures;
}

void style_vote(struct style_votes *votes, const struct value *values, uint32_t count,
                struct arena *scratch);
/*
 * Writes a style for each column. `given` is what the user said, and `usual_mark` the decimal mark
 * to assume where nothing shows one, or 0 to leave it open.
 */
void style_settle(const struct style_votes *votes, uint32_t columns, unsigned given,
                  unsigned usual_mark, uint8_t *styles);
/* Given the styles of several columns or'ed together: what they agree on. */
unsigned style_consensus(unsigned styles);

/* Gives a field its column's style. A marker among numbers or times is missing. */
static inline struct value field_value(struct text text, unsigned style)
{
    if (style & STYLE_MEASURES &&
        UNLIKELY(!text.size || (!is_digit(text.data[0]) && !is_digit(text.data[text.size - 1]))) &&
        text_is_marker(text))
        return value_missing();
    return value_of_bytes(VALUE_TEXT, text, style);
}
