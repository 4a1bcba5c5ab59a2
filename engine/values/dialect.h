/* Settles how a file spells numbers and dates, from the values at its head. */
#pragma once

#include "engine/values/value.h"

/* What one column's values show. Starts zeroed. */
struct dialect_votes {
    uint32_t measures, words;
    uint32_t point, comma, open_mark, day_first, month_first;
};

/* A column that starts with many words and nothing else is not looked at further. */
static inline bool dialect_is_decided(const struct dialect_votes *votes)
{
    return votes->words >= 32 && !votes->measures;
}

void dialect_vote(struct dialect_votes *votes, const struct value *values, uint32_t count,
                  struct arena *scratch);
/*
 * Writes a dialect for each column. `given` is what the user said, and `usual_mark` the decimal
 * mark to assume where nothing shows one, or 0 to leave it open.
 */
void dialect_settle(const struct dialect_votes *votes, uint32_t columns, unsigned given,
                    unsigned usual_mark, uint8_t *dialects);
