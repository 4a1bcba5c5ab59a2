#include "engine/exec/sort/ranks.h"

#include "engine/expr/decimals.h"
#include "engine/values/order.h"

KERNEL void rank_reals(const double *restrict reals, size_t count, uint64_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = order_rank_of_real(reals[i]);
}

KERNEL void reverse(uint64_t *ranks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ranks[i] = ranks[i] > RANK_LIMIT ? ranks[i] : RANK_LIMIT - ranks[i];
}

void ranks_make(const struct vector *ordered, uint32_t count, bool descending, uint64_t *out)
{
    const double *reals =
        vector_is_number(ordered) ? decimals_as_reals(ordered, count, ordered->arena) : NULL;
    bool is_done = reals || vector_is_time(ordered) || vector_has_bytes(ordered);
    if (reals)
        rank_reals(reals, count, out);
    for (uint32_t row = 0; vector_is_time(ordered) && row < count; row++)
        out[row] = order_rank_of_time(ordered->units[row]);
    for (uint32_t row = 0; vector_has_bytes(ordered) && row < count; row++)
        out[row] = order_rank_of_text(vector_text(ordered, row));
    for (uint32_t row = 0; (!is_done || ordered->flags) && row < count; row++)
        if (!is_done || ordered->flags[row])
            out[row] = order_rank(vector_cell(ordered, row));
    if (descending)
        reverse(out, count);
}

/* Moves the words below `limit`, or up to it, to the front, with no branch on them. */
static size_t move_lower(int64_t *words, size_t count, int64_t limit, bool with_equal)
{
    size_t lower = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t word = words[i];
        words[i] = words[lower];
        words[lower] = word;
        lower += (word < limit) | (with_equal & (word == limit));
    }
    return lower;
}

void words_select(int64_t *words, size_t count, size_t place)
{
    for (uint64_t dice = count; count > 1;) {
        int64_t three[3];
        for (int i = 0; i < 3; i++) {
            dice = dice * 6364136223846793005 + 1442695040888963407;
            three[i] = words[(uint128)dice * count >> 64];
        }
        int64_t pivot = MAX(MIN(three[0], three[1]), MIN(MAX(three[0], three[1]), three[2]));
        size_t lower = move_lower(words, count, pivot, false);
        if (place < lower) {
            count = lower;
            continue;
        }
        /* With nothing below the pivot, only taking off its equals makes progress. */
        if (!lower && place < (lower = move_lower(words, count, pivot, true)))
            return;
        words += lower;
        count -= lower;
        place -= lower;
    }
}
