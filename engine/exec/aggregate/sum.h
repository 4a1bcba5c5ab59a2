/*
 * An exact sum of decimals and doubles, so that the order of adding never shows. It is two 128-bit
 * fixed-point numbers, one decimal and one binary; what either cannot hold goes to a big fraction.
 * A zeroed sum is empty. Running out of memory sets arena->failed.
 */
#pragma once

#include "engine/base/buffer.h"
#include "engine/values/value.h"

struct sum {
    int128 decimal; /* / 10^scale */
    uint64_t count;
    uint16_t scale;
    int16_t exponent;
    uint8_t seen; /* SUM_ flags */
    struct fraction *excess;
    int128 binary; /* * 2^exponent */
};

/* A finite double is the result, which is odd or 0, times 2 to the exponent. */
static inline int64_t split_double(double real, int *exponent)
{
    uint64_t bits = load_u64(&real), biased = bits >> 52 & 0x7ff;
    uint64_t units = (bits & (((uint64_t)1 << 52) - 1)) | (uint64_t)(biased != 0) << 52;
    int zeros = units ? __builtin_ctzll(units) : 0;
    *exponent = units ? (int)MAX(biased, 1) - 1075 + zeros : 0;
    return bits >> 63 ? -(int64_t)(units >> zeros) : (int64_t)(units >> zeros);
}

/* None of these counts its term, and the count is not encoded. */
void sum_add_any_double(struct sum *sum, double real, struct arena *arena);

ALWAYS_INLINE void sum_add_double(struct sum *sum, double real, struct arena *arena)
{
    int exponent;
    int64_t units = split_double(real, &exponent);
    unsigned shift = (unsigned)(exponent - sum->exponent);
    int128 total;
    if (LIKELY(shift < 63 && sum->seen && !__builtin_isinf(real) &&
               !__builtin_add_overflow(sum->binary, (int128)units * ((int64_t)1 << shift), &total)))
        sum->binary = total;
    else
        sum_add_any_double(sum, real, arena);
}

void sum_add_double_product(struct sum *sum, double a, double b, struct arena *arena);
void sum_add_product(struct sum *sum, struct value a, struct value b, struct arena *arena);
/* Adds (high * 2^128 + low) / 10^scale, which has only zeros past `places`. */
void sum_add_wide(struct sum *sum, uint128 low, int128 high, uint32_t scale, uint32_t places,
                  struct arena *arena);

void sum_encode(const struct sum *sum, struct buffer *out);
void sum_merge_encoded(struct sum *sum, const char **from, struct arena *arena);

/* False on overflow. Each of these is missing when there are too few values. */
bool sum_total(const struct sum *sum, struct arena *arena, struct value *out);
struct value sum_mean(const struct sum *sum);
/* Of a sample: the divisor is one less than the count. Its root is the standard deviation. */
struct value sum_variance(const struct sum *sum, const struct sum *squares, bool as_root);
/* Pearson's, from the sums of two columns and of their products. Missing if either is constant. */
struct value sum_correlation(const struct sum *x, const struct sum *y, const struct sum *xx,
                             const struct sum *yy, const struct sum *xy);
