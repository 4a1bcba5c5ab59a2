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
/* The double nearest to numerator / denominator. The denominator is positive. */
double bigint_ratio(const struct bigint *numerator, const struct bigint *denominator);
