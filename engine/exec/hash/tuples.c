#include "engine/exec/hash/tuples.h"

#include "engine/base/bytes.h"

enum { INSERTION_SORT_MAX = 12, DIGIT_MAX_BITS = 11 };

struct digits {
    uint64_t low;
    int shift, bits; /* of the lower of two digits */
};

ALWAYS_INLINE void move(uint64_t *to, const uint64_t *from, size_t width)
{
    for (size_t word = 0; word < width; word++)
        to[word] = from[word];
}

static void insertion_sort(struct tuples tuples, uint64_t *spare)
{
    size_t width = tuples.width;
    for (size_t i = 1; i < tuples.count; i++) {
        uint64_t *at = tuples.words + i * width;
        move(spare, at, width);
        for (; at > tuples.words && *(at - width) > spare[0]; at -= width)
            move(at, at - width, width);
        move(at, spare, width);
    }
}

/* By two digits, the lower first, which brings the tuples back to where they were. */
ALWAYS_INLINE void distribute(uint64_t *words, uint64_t *spare, size_t count, size_t width,
                              struct digits digits)
{
    uint32_t starts[2][1 << DIGIT_MAX_BITS], mask = (1U << digits.bits) - 1;
    memset(starts[0], 0, (mask + 1) * sizeof **starts);
    memset(starts[1], 0, (mask + 1) * sizeof **starts);
    for (size_t i = 0; i < count; i++) {
        uint64_t both = (words[i * width] - digits.low) >> digits.shift;
        starts[0][both & mask]++;
        starts[1][both >> digits.bits]++;
    }
    for (int pass = 0; pass < 2; pass++) {
        uint32_t *next = starts[pass];
        for (uint32_t digit = 0, sum = 0; digit <= mask; digit++) {
            sum += next[digit];
            next[digit] = sum - next[digit];
        }
        const uint64_t *from = pass ? spare : words, *end = from + count * width;
        uint64_t *to = pass ? words : spare;
        for (int shift = digits.shift + pass * digits.bits; from < end; from += width)
            move(to + next[(*from - digits.low) >> shift & mask]++ * width, from, width);
    }
}

void tuples_sort(struct tuples tuples, uint64_t *spare)
{
    uint64_t *words = tuples.words, low = UINT64_MAX, high = 0;
    size_t count = tuples.count, width = tuples.width;
    if (count <= INSERTION_SORT_MAX) {
        insertion_sort(tuples, spare);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        low = MIN(low, words[i * width]);
        high = MAX(high, words[i * width]);
    }
    if (low == high)
        return;
    int span = 64 - __builtin_clzll(high - low);
    int bits = MIN(MIN(DIGIT_MAX_BITS, 64 - __builtin_clzll(count)), (span + 1) / 2);
    struct digits digits = {low, MAX(span - 2 * bits, 0), bits};
    if (width == 1)
        distribute(words, spare, count, 1, digits);
    else if (width == 2)
        distribute(words, spare, count, 2, digits);
    else
        distribute(words, spare, count, width, digits);
    for (size_t begin = 0, end = 1; digits.shift && begin < count; begin = end++) {
        uint64_t top = (words[begin * width] - low) >> digits.shift;
        while (end < count && (words[end * width] - low) >> digits.shift == top)
            end++;
        if (end - begin > 1)
            tuples_sort((struct tuples){words + begin * width, end - begin, width}, spare);
    }
}

size_t tuples_rank(struct tuples tuples, uint64_t key)
{
    size_t below = 0;
    for (size_t end = tuples.count; below < end;) {
        size_t middle = below + (end - below) / 2;
        if (tuples.words[middle * tuples.width] < key)
            below = middle + 1;
        else
            end = middle;
    }
    return below;
}
