#include "engine/values/number.h"

#include "engine/base/bigint.h"
#include "engine/values/digits.h"
#include "engine/values/double.h"

#include <math.h>

#define TEN_TO_19 UINT64_C(10000000000000000000)
#define FOUR_POWERS(first) (first), (first)*10, (first)*100, (first)*1000
#define NINETEEN_POWERS(first)                                                                     \
    FOUR_POWERS(first), FOUR_POWERS((first)*10000), FOUR_POWERS((first)*100000000),                \
        FOUR_POWERS((first)*1000000000000), (first)*10000000000000000, (first)*100000000000000000, \
        (first)*1000000000000000000

const int64_t POWERS_OF_TEN[DECIMAL_MAX_SCALE + 1] = {NINETEEN_POWERS(INT64_C(1))};
const int128 WIDE_POWERS_OF_TEN[LIMIT_DIGITS + 1] = {
    NINETEEN_POWERS((int128)1), NINETEEN_POWERS((int128)TEN_TO_19), (int128)TEN_TO_19 *TEN_TO_19};

bool exact_fits(struct exact number)
{
    const int128 limit = power_of_ten(LIMIT_DIGITS);
    return number.units < limit && number.units > -limit && number.scale <= LIMIT_DIGITS;
}

/* False if the digits would make `units` too long. */
static bool append_digits(const char **at, const char *end, int128 *units)
{
    for (const char *begin = *at; begin < end && is_digit(*begin); begin = *at) {
        uint64_t digits = 0;
        *at = digits_take(begin, begin + MIN(end - begin, WORD_DIGITS), &digits);
        uint32_t count = (uint32_t)(*at - begin);
        if (*units >= power_of_ten(LIMIT_DIGITS - count))
            return false;
        *units = *units * power_of_ten(count) + digits;
    }
    return true;
}

bool exact_of(struct value number, struct exact *out)
{
    *out = (struct exact){0};
    if (number.type == VALUE_DECIMAL)
        *out = (struct exact){number.units, number.scale};
    if (number.type != VALUE_WIDE)
        return number.type == VALUE_DECIMAL;
    bool negative = number.data[0] == '-';
    const char *at = number.data + negative, *end = number.data + number.size;
    if (!append_digits(&at, end, &out->units))
        return false;
    at += at < end;
    out->scale = (uint32_t)(end - at);
    if (!append_digits(&at, end, &out->units))
        return false;
    out->units = negative ? -out->units : out->units;
    return exact_fits(*out);
}

bool exact_rescale(struct exact *number, uint32_t scale)
{
    int128 units;
    if (scale - number->scale > LIMIT_DIGITS ||
        __builtin_mul_overflow(number->units, power_of_ten(scale - number->scale), &units))
        return false;
    *number = (struct exact){units, scale};
    return true;
}

char *decimal_format(char *to, int64_t units, uint32_t scale)
{
    uint64_t digits = units < 0 ? -(uint64_t)units : (uint64_t)units;
    *to = '-';
    to += units < 0;
    unsigned count = digits_count(digits | 1);
    if (!scale)
        return digits_put(to, digits, count);
    if (MAX(count, scale + 1) <= 8) {
        unsigned whole = MAX(count, scale + 1) - scale;
        uint64_t word = digits_spread((uint32_t)digits);
        store_u64(to, word >> (64 - 8 * (whole + scale)));
        store_u64(to + whole, word >> (64 - 8 * scale) << 8 | '.');
        return to + whole + 1 + scale;
    }
    if (count > scale) {
        uint64_t unit = (uint64_t)POWERS_OF_TEN[scale];
        to = digits_put(to, digits / unit, count - scale);
        digits %= unit;
    } else {
        *to++ = '0';
    }
    *to++ = '.';
    return digits_put(to, digits, scale);
}

struct value exact_value(struct exact number, struct arena *arena)
{
    if (number.units == (int64_t)number.units && number.scale <= DECIMAL_MAX_SCALE)
        return value_decimal((int64_t)number.units, number.scale);
    char *text = arena_alloc(arena, VALUE_FORMAT_BYTES);
    if (!text)
        return value_missing();
    uint128 magnitude = magnitude_of(number.units);
    uint64_t high = (uint64_t)(magnitude / TEN_TO_19), low = (uint64_t)magnitude - high * TEN_TO_19;
    char padded[2 * VALUE_FORMAT_BYTES];
    const char *end = digits_put(digits_put(padded, high, 24), low, WORD_DIGITS);
    unsigned count = high ? WORD_DIGITS + digits_count(high) : digits_count(low);
    unsigned whole = count > number.scale ? count - number.scale : 1;
    *text = '-';
    char *to = copy_with_slack(text + (number.units < 0), end - number.scale - whole, whole);
    if (number.scale) {
        *to++ = '.';
        to = copy_with_slack(to, end - number.scale, number.scale);
    }
    return value_of_bytes(VALUE_WIDE, text_between(text, to), 0);
}

double number_to_double(struct value number)
{
    if (number.type == VALUE_DOUBLE)
        return number.real;
    if (number.type == VALUE_WIDE)
        return double_of_text(value_bytes(number));
    return number.type == VALUE_DECIMAL
               ? exact_to_double((struct exact){number.units, number.scale})
               : 0;
}

struct value number_shortest(struct value number)
{
    if (number.type == VALUE_DECIMAL) {
        for (; number.scale && number.units % 10 == 0; number.scale--)
            number.units /= 10;
    } else if (number.type == VALUE_WIDE && memchr(number.data, '.', number.size)) {
        while (number.data[number.size - 1] == '0')
            number.size--;
        number.size -= number.data[number.size - 1] == '.';
    }
    return number;
}

char *double_format(char *to, double real)
{
    if (isnan(real) || real == 0)
        return stpcpy(to, real == 0 ? "0" : "NaN");
    if (real < 0)
        *to++ = '-';
    if (isinf(real))
        return stpcpy(to, "Infinity");
    struct short_double number = double_shorten(fabs(real));
    int places = (int)digits_count(number.digits) - 1;
    int magnitude = places + number.exponent;
    if (magnitude < -6 || magnitude > 20) {
        to = decimal_format(to, (int64_t)number.digits, (uint32_t)places);
        *to++ = 'e';
        return decimal_format(to, magnitude, 0);
    }
    to = decimal_format(to, (int64_t)number.digits, (uint32_t)MAX(0, -number.exponent));
    for (int zero = 0; zero < number.exponent; zero++)
        *to++ = '0';
    return to;
}
