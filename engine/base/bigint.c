#include "engine/base/bigint.h"

#include <assert.h>
#include <float.h>
#include <math.h>

static void trim(struct bigint *number)
{
    while (number->size && !number->limbs[number->size - 1])
        number->size--;
}

static void push(struct bigint *number, uint64_t limb)
{
    assert(number->size < BIGINT_LIMBS);
    if (limb)
        number->limbs[number->size++] = limb;
}

static uint64_t limb_at(const struct bigint *number, unsigned at)
{
    return at < number->size ? number->limbs[at] : 0;
}

static int compare_magnitudes(const struct bigint *a, const struct bigint *b)
{
    for (unsigned at = MAX(a->size, b->size); at--;)
        if (limb_at(a, at) != limb_at(b, at))
            return COMPARE(limb_at(a, at), limb_at(b, at));
    return 0;
}

static int bit_length(const struct bigint *number)
{
    return number->size ? (int)number->size * 64 - __builtin_clzll(number->limbs[number->size - 1])
                        : 0;
}

void bigint_set(struct bigint *number, int128 value)
{
    uint128 magnitude = magnitude_of(value);
    number->negative = value < 0;
    number->limbs[0] = (uint64_t)magnitude;
    number->limbs[1] = (uint64_t)(magnitude >> 64);
    number->size = 2;
    trim(number);
}

void bigint_add(struct bigint *sum, const struct bigint *term)
{
    bool subtract = sum->negative != term->negative;
    const struct bigint *larger = compare_magnitudes(sum, term) >= 0 ? sum : term;
    const struct bigint *smaller = larger == sum ? term : sum;
    int128 carry = 0;
    for (unsigned at = 0; at < larger->size; at++) {
        int128 other = limb_at(smaller, at);
        carry += (int128)larger->limbs[at] + (subtract ? -other : other);
        sum->limbs[at] = (uint64_t)carry;
        carry >>= 64;
    }
    sum->size = larger->size;
    sum->negative = larger->negative;
    push(sum, (uint64_t)carry);
    trim(sum);
}

void bigint_scale(struct bigint *number, uint64_t factor)
{
    uint128 carry = 0;
    for (unsigned at = 0; at < number->size; at++) {
        carry += (uint128)number->limbs[at] * factor;
        number->limbs[at] = (uint64_t)carry;
        carry >>= 64;
    }
    push(number, (uint64_t)carry);
    trim(number);
}

void bigint_scale_by_ten(struct bigint *number, unsigned power)
{
    while (power) {
        uint64_t factor = 1;
        for (int step = 0; step < 19 && power; step++, power--)
            factor *= 10;
        bigint_scale(number, factor);
    }
}

void bigint_shift_left(struct bigint *number, unsigned bits)
{
    unsigned limbs = bits / 64;
    if (!number->size)
        return;
    assert(number->size + limbs < BIGINT_LIMBS);
    memmove(number->limbs + limbs, number->limbs, number->size * sizeof number->limbs[0]);
    memset(number->limbs, 0, limbs * sizeof number->limbs[0]);
    number->size += limbs;
    bigint_scale(number, (uint64_t)1 << bits % 64);
}

void bigint_multiply(struct bigint *product, const struct bigint *a, const struct bigint *b)
{
    assert(a->size + b->size < BIGINT_LIMBS);
    product->size = a->size + b->size;
    product->negative = a->negative != b->negative;
    memset(product->limbs, 0, product->size * sizeof product->limbs[0]);
    for (unsigned i = 0; i < a->size; i++) {
        uint128 carry = 0;
        for (unsigned j = 0; j < b->size; j++) {
            carry += (uint128)a->limbs[i] * b->limbs[j] + product->limbs[i + j];
            product->limbs[i + j] = (uint64_t)carry;
            carry >>= 64;
        }
        product->limbs[i + b->size] = (uint64_t)carry;
    }
    trim(product);
}

uint64_t bigint_divide(struct bigint *number, uint64_t divisor)
{
    uint128 rest = 0;
    for (unsigned at = number->size; at--;) {
        rest = rest << 64 | number->limbs[at];
        number->limbs[at] = (uint64_t)(rest / divisor);
        rest %= divisor;
    }
    trim(number);
    return (uint64_t)rest;
}

bool bigint_to_int128(const struct bigint *number, int128 *out)
{
    if (bit_length(number) > 127)
        return false;
    int128 magnitude = (int128)((uint128)limb_at(number, 1) << 64 | limb_at(number, 0));
    *out = number->negative ? -magnitude : magnitude;
    return true;
}

uint128 bigint_leading_bits(const struct bigint *number)
{
    /* A place below the first limb wraps, and so reads as zero. */
    unsigned top = number->size - 1;
    int zeros = __builtin_clzll(number->limbs[top]);
    uint128 upper = (uint128)number->limbs[top] << 64 | limb_at(number, top - 1);
    return upper << zeros | (uint128)limb_at(number, top - 2) >> (64 - zeros);
}

static void copy_shifted(struct bigint *to, const struct bigint *from, int bits, bool negative)
{
    to->size = from->size;
    to->negative = negative;
    memcpy(to->limbs, from->limbs, from->size * sizeof from->limbs[0]);
    if (bits > 0)
        bigint_shift_left(to, (unsigned)bits);
}

double bigint_ratio(const struct bigint *numerator, const struct bigint *denominator)
{
    if (!numerator->size)
        return 0;
    /* The leading bits give 63 or 64 bits of the quotient, at most 2 too few once lowered. */
    bool inexact;
    uint64_t quotient = leading_bits_divide(bigint_leading_bits(numerator),
                                            bigint_leading_bits(denominator), &inexact) -
                        1;
    int exponent = bit_length(numerator) - bit_length(denominator) - 63;
    struct bigint rest, divisor, product;
    copy_shifted(&rest, numerator, -exponent, false);
    copy_shifted(&divisor, denominator, exponent, true);
    copy_shifted(&product, &divisor, 0, true);
    bigint_scale(&product, quotient);
    bigint_add(&rest, &product);
    for (; compare_magnitudes(&rest, &divisor) >= 0; quotient++)
        bigint_add(&rest, &divisor);
    /* A last bit stands for any remainder, so one rounding is right. */
    quotient |= rest.size != 0;
    _Static_assert(LDBL_MANT_DIG >= 64, "a subnormal is scaled exactly before it is rounded");
    double magnitude = exponent >= DBL_MIN_EXP ? ldexp((double)quotient, exponent)
                                               : (double)ldexpl((long double)quotient, exponent);
    return numerator->negative ? -magnitude : magnitude;
}
