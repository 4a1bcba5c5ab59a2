/* Signed integers wide enough to finish any exact sum, mean or variance. They never allocate. */
#pragma once

#include "engine/base/bytes.h"

/* The square of a sum of doubles, in units of 2^-1074 * 10^-76, needs about 4,900 bits. */
enum { BIGINT_LIMBS = 96 };

struct bigint {
    unsigned size; /* limbs in use; the top one is never zero */
    bool negative;
    uint64_t limbs[BIGINT_LIMBS];
};

void bigint_set(struct bigint *number, int128 value);
void bigint_add(struct bigint *sum, const struct bigint *term);
void bigint_scale(struct bigint *number, uint64_t factor);
void bigint_scale_by_ten(struct bigint *number, unsigned power);
void bigint_shift_left(struct bigint *number, unsigned bits);
/* `product` is neither of the factors. */
void bigint_multiply(struct bigint *product, const struct bigint *a, const struct bigint *b);
/* Divides the magnitude and returns the remainder. */
uint64_t bigint_divide(struct bigint *number, uint64_t divisor);
bool bigint_to_int128(const struct bigint *number, int128 *out);
/* The first 128 bits of a magnitude that is not zero. */
uint128 bigint_leading_bits(const struct bigint *number);
/* The double nearest to numerator / denominator. The denominator is positive. */
double bigint_ratio(const struct bigint *numerator, const struct bigint *denominator);

static inline uint128 magnitude_of(int128 number)
{
    return number < 0 ? -(uint128)number : (uint128)number;
}

/* Not for zero. */
static inline int leading_zeros_of(uint128 number)
{
    return number >> 64 ? __builtin_clzll((uint64_t)(number >> 64))
                        : 64 + __builtin_clzll((uint64_t)number);
}

/* floor(2^63 * a / b), where both have their top bit set: one step of Knuth's long division. */
static inline uint64_t leading_bits_divide(uint128 a, uint128 b, bool *inexact)
{
    uint64_t b_high = (uint64_t)(b >> 64), b_low = (uint64_t)b, last = (uint64_t)a << 63;
    uint64_t quotient = (uint64_t)((a >> 1) / b_high);
    uint128 rest = (a >> 1) - (uint128)quotient * b_high;
    for (; rest >> 64 == 0 && (uint128)quotient * b_low > (rest << 64 | last); rest += b_high)
        quotient--;
    *inexact = rest >> 64 || (uint128)quotient * b_low != (rest << 64 | last);
    return quotient;
}
