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
    uint128 magnitude = value < 0 ? -(uint128)value : (uint128)value;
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
    *product = (struct bigint){.size = a->size + b->size, .negative = a->negative != b->negative};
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

double bigint_ratio(const struct bigint *numerator, const struct bigint *denominator)
{
    if (!numerator->size)
        return 0;
    struct bigint rest = *numerator, divisor = *denominator;
    int exponent = bit_length(&rest) - bit_length(&divisor);
    bigint_shift_left(exponent < 0 ? &rest : &divisor, (unsigned)MAX(exponent, -exponent));
    rest.negative = false;
    divisor.negative = true;
    /* Long division to 62 bits. A last bit stands for any remainder, so one rounding is right. */
    uint64_t quotient = 0;
    for (int bit = 0; bit < 62; bit++) {
        bool fits = compare_magnitudes(&rest, &divisor) >= 0;
        if (fits)
            bigint_add(&rest, &divisor);
        quotient = quotient << 1 | fits;
        bigint_scale(&rest, 2);
    }
    quotient = quotient << 1 | (rest.size != 0);
    _Static_assert(LDBL_MANT_DIG >= 64, "the quotient is scaled exactly before it is rounded");
    double magnitude = (double)ldexpl((long double)quotient, exponent - 62);
    return numerator->negative ? -magnitude : magnitude;
}
