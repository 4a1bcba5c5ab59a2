/* Between doubles and decimals. Both ways multiply by the leading 128 bits of a power of ten. */
#include "engine/values/double.h"

#include "engine/base/bigint.h"
#include "engine/base/limits.h"
#include "engine/values/digits.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LEAST_POWER = -343,
    MOST_POWER = 324,
    MOST_WHOLE_POWER = 55, /* 5^55 still fits 128 bits */
    FRACTION_BITS = 52,
    EXPONENT_BIAS = 1023,
};

static uint128 leading_bits[MOST_POWER - LEAST_POWER + 1]; /* rounded down */
static atomic_bool has_leading_bits;

static void compute_leading_bits(void)
{
    struct bigint number;
    bigint_set(&number, 1);
    for (int power = 0; power <= MOST_POWER; power++) {
        leading_bits[power - LEAST_POWER] = bigint_leading_bits(&number);
        bigint_scale(&number, 5);
    }
    /* Large enough to keep 128 bits after the last division. */
    bigint_set(&number, 1);
    bigint_shift_left(&number, 960);
    for (int power = -1; power >= LEAST_POWER; power--) {
        bigint_divide(&number, 5);
        leading_bits[power - LEAST_POWER] = bigint_leading_bits(&number);
    }
    atomic_store_explicit(&has_leading_bits, true, memory_order_release);
}

static uint128 leading_bits_of_power(int power)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (UNLIKELY(!atomic_load_explicit(&has_leading_bits, memory_order_acquire)))
        pthread_once(&once, compute_leading_bits);
    return leading_bits[power - LEAST_POWER];
}

/* floor(log2(10^power)) */
static int binary_exponent_of_power(int power)
{
    return power * 1741647 >> 19;
}

/* The upper 128 bits of the 192. */
static uint128 multiply_high(uint128 wide, uint64_t factor)
{
    return (wide >> 64) * factor + ((uint128)(uint64_t)wide * factor >> 64);
}

static double double_of_bits(uint64_t bits)
{
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

static double double_by_long_division(int128 digits, int exponent)
{
    struct bigint numerator, denominator;
    bigint_set(&numerator, digits);
    bigint_set(&denominator, 1);
    bigint_scale_by_ten(exponent < 0 ? &denominator : &numerator, (unsigned)abs(exponent));
    return bigint_ratio(&numerator, &denominator);
}

/* Eisel and Lemire's method. */
double double_of_decimal(uint64_t digits, int64_t exponent)
{
    if (digits >> 53 == 0 && exponent <= 0 && exponent >= -DECIMAL_MAX_SCALE)
        return (double)(int64_t)digits / (double)POWERS_OF_TEN[-exponent];
    if (!digits || exponent < LEAST_POWER)
        return 0;
    if (exponent > MOST_POWER)
        return INFINITY;
    int power = (int)exponent, zeros = __builtin_clzll(digits);
    uint128 product = multiply_high(leading_bits_of_power(power), digits << zeros);
    int is_short = !(product >> 127);
    product = is_short ? product << 1 : product;
    int biased = binary_exponent_of_power(power) + 64 - zeros - is_short + EXPONENT_BIAS;
    /* The product is up to 4 too small, which matters only just below a half or on it. */
    const uint128 half = (uint128)1 << 74;
    uint128 dropped = product & (2 * half - 1);
    if (UNLIKELY(half - dropped <= 4 || biased < 1 || biased > 2 * EXPONENT_BIAS))
        return double_by_long_division(digits, power);
    /* The leading bit, and any carry of the rounding, add to the exponent. */
    return double_of_bits(((uint64_t)(biased - 1) << FRACTION_BITS) + (uint64_t)(product >> 75) +
                          (dropped > half));
}

int64_t exponent_of_text(struct text text)
{
    const int64_t cap = (int64_t)1 << 40;
    int64_t exponent = 0;
    for (size_t at = !is_digit(text.data[0]); at < text.size && exponent < cap; at++)
        exponent = exponent * 10 + (text.data[at] - '0');
    return text.data[0] == '-' ? -exponent : exponent;
}

/* 0.DIGITS * 10^exponent, where `digits` starts with no zero and may hold a point. */
static double double_of_many_digits(struct text digits, int64_t exponent)
{
    /* No boundary between doubles has so many digits, so one more can stand for all the rest. */
    enum { KEPT = 800 };
    char string[KEPT + 32] = ".";
    size_t size = 1;
    for (size_t at = 0; at < digits.size && size <= KEPT; at++)
        if (digits.data[at] != '.' && (size < KEPT || digits.data[at] != '0'))
            string[size++] = digits.data[at];
    snprintf(string + size, sizeof string - size, "e%lld", (long long)exponent);
    return strtod(string, NULL);
}

static const char *skip_zeros(const char *at, const char *end)
{
    while (at < end && *at == '0')
        at++;
    return at;
}

double double_of_text(struct text plain)
{
    bool negative = plain.data[0] == '-';
    const char *end = plain.data + plain.size, *first = skip_zeros(plain.data + negative, end);
    uint64_t digits = 0;
    const char *taken = digits_take(first, first + MIN(end - first, WORD_DIGITS), &digits);
    const char *at = digits_skip(taken, end);
    int64_t count = taken - first, exponent = at - first;
    bool has_more = at > taken;
    if (at < end && *at == '.') {
        at++;
        if (!count) {
            first = skip_zeros(at, end);
            exponent = at - first;
            at = first;
        }
        taken = digits_take(at, at + MIN(end - at, WORD_DIGITS - count), &digits);
        count += taken - at;
        at = digits_skip(taken, end);
        has_more |= at > taken;
    }
    if (at < end)
        exponent += exponent_of_text(text_between(at + 1, end));
    double real = double_of_decimal(digits, exponent - count);
    if (has_more && real != double_of_decimal(digits + 1, exponent - count))
        real = double_of_many_digits(text_between(first, at), exponent);
    return negative ? -real : real;
}

double exact_ratio(int128 dividend, int128 divisor)
{
    uint128 a = magnitude_of(dividend), b = magnitude_of(divisor);
    if (LIKELY((a | b) >> 53 == 0))
        return (double)(int64_t)dividend / (double)(int64_t)divisor;
    if (!a || !b)
        return (double)dividend / (double)divisor;
    int a_zeros = leading_zeros_of(a), b_zeros = leading_zeros_of(b);
    bool inexact;
    uint64_t quotient = leading_bits_divide(a << a_zeros, b << b_zeros, &inexact);
    /* A last bit stands for any remainder, so one rounding is right. */
    double real =
        (double)(int64_t)(quotient >> 1 | (quotient & 1) | inexact) *
        double_of_bits((uint64_t)(b_zeros - a_zeros - 62 + EXPONENT_BIAS) << FRACTION_BITS);
    return (dividend < 0) != (divisor < 0) ? -real : real;
}

double exact_to_double(struct exact number)
{
    uint128 digits = magnitude_of(number.units);
    if (LIKELY(digits >> 64 == 0)) {
        double real = double_of_decimal((uint64_t)digits, -(int64_t)number.scale);
        return number.units < 0 ? -real : real;
    }
    if (number.scale <= LIMIT_DIGITS)
        return exact_ratio(number.units, power_of_ten(number.scale));
    return double_by_long_division(number.units, -(int)MIN(number.scale, 400));
}

/* The whole part of the product, made odd if there is a fraction. */
static uint64_t scale_to_odd(uint128 power, uint64_t factor)
{
    uint128 product = multiply_high(power, factor);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* Giulietti's Schubfach: of the decimals that read back as this double, the shortest, then nearest.
 */
static struct short_double shortest_decimal(double magnitude)
{
    const uint64_t leading_bit = (uint64_t)1 << FRACTION_BITS;
    uint64_t bits = load_u64(&magnitude), fraction = bits & (leading_bit - 1);
    int biased = (int)(bits >> FRACTION_BITS);
    uint64_t mantissa = biased ? fraction | leading_bit : fraction;
    int twos = MAX(biased, 1) - EXPONENT_BIAS - FRACTION_BITS;
    bool narrow_below = !fraction && biased > 1;
    /* floor(log10()) of the width of the interval that reads back. */
    int tens = (twos * 1262611 - (narrow_below ? 524031 : 0)) >> 22;
    int shift = twos + binary_exponent_of_power(-tens) + 1;
    uint128 power = leading_bits_of_power(-tens) + (tens > 0 || -tens > MOST_WHOLE_POWER);

    /* In quarters of 10^tens. The ends belong to an even mantissa. */
    uint64_t low = scale_to_odd(power, (4 * mantissa - 2 + narrow_below) << shift) + (mantissa & 1);
    uint64_t middle = scale_to_odd(power, 4 * mantissa << shift);
    uint64_t high = scale_to_odd(power, (4 * mantissa + 2) << shift) - (mantissa & 1);

    uint64_t digits = middle / 4, fewer = digits / 10;
    bool down = low <= 40 * fewer, up = 40 * fewer + 40 <= high;
    if (fewer && down != up)
        return (struct short_double){fewer + up, tens + 1};
    down = low <= 4 * digits;
    up = 4 * digits + 4 <= high;
    bool nearer_up = middle + (digits & 1) > 4 * digits + 2;
    return (struct short_double){digits + (down != up ? up : nearer_up), tens};
}

ALWAYS_INLINE void drop_zeros(struct short_double *number, uint64_t power, int zeros)
{
    if (number->digits % power == 0)
        *number = (struct short_double){number->digits / power, number->exponent + zeros};
}

struct short_double double_shorten(double magnitude)
{
    struct short_double out = shortest_decimal(magnitude);
    if (out.digits % 10)
        return out;
    drop_zeros(&out, 10000000000000000, 16);
    drop_zeros(&out, 100000000, 8);
    drop_zeros(&out, 10000, 4);
    drop_zeros(&out, 100, 2);
    drop_zeros(&out, 10, 1);
    return out;
}
