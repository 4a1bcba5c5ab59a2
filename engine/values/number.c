#include "engine/values/number.h"

#include "engine/base/limits.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const int64_t POWERS_OF_TEN[DECIMAL_MAX_SCALE + 1] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
};

int128 power_of_ten(uint32_t power)
{
    int128 result = 1;
    for (; power > DECIMAL_MAX_SCALE; power -= DECIMAL_MAX_SCALE)
        result *= POWERS_OF_TEN[DECIMAL_MAX_SCALE];
    return result * POWERS_OF_TEN[power];
}

bool exact_fits(struct exact number)
{
    const int128 limit = (int128)UINT64_C(10000000000000000000) * UINT64_C(10000000000000000000);
    return number.units < limit && number.units > -limit && number.scale <= LIMIT_DIGITS;
}

bool exact_of(struct value number, struct exact *out)
{
    *out = (struct exact){0};
    if (number.type == VALUE_DECIMAL)
        *out = (struct exact){number.units, number.scale};
    if (number.type != VALUE_WIDE)
        return number.type == VALUE_DECIMAL;
    bool negative = number.data[0] == '-';
    for (uint32_t at = negative; at < number.size; at++) {
        if (number.data[at] == '.')
            out->scale = number.size - at - 1;
        else if (__builtin_mul_overflow(out->units, 10, &out->units) ||
                 __builtin_add_overflow(out->units, number.data[at] - '0', &out->units))
            return false;
    }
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

/* Lays out the digits that end at `end` with a sign and a decimal point. */
static char *place_digits(char *to, char *digits, const char *end, bool negative, uint32_t scale)
{
    while ((size_t)(end - digits) <= scale)
        *--digits = '0';
    if (negative)
        *to++ = '-';
    for (size_t whole = (size_t)(end - digits) - scale; whole && digits < end; whole--)
        *to++ = *digits++;
    if (scale)
        *to++ = '.';
    while (digits < end)
        *to++ = *digits++;
    return to;
}

/* Up to 8 digits, split in halves three times over within one word. Writes 8 bytes. */
static char *put_short_integer(char *to, uint64_t number)
{
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    uint64_t digits = tens | (twos - tens * 10) << 8;
    unsigned zeros = (unsigned)__builtin_ctzll(digits | (uint64_t)1 << 56) / 8;
    return store_u64(to, (digits | 0x3030303030303030) >> zeros * 8) - zeros;
}

char *decimal_format(char *to, int64_t units, uint32_t scale)
{
    if (!scale && (uint64_t)units < 100000000)
        return put_short_integer(to, (uint64_t)units);
    char room[VALUE_FORMAT_BYTES], *end = room + sizeof room, *digits = end;
    for (uint64_t rest = units < 0 ? -(uint64_t)units : (uint64_t)units; rest; rest /= 10)
        *--digits = (char)('0' + rest % 10);
    return place_digits(to, digits, end, units < 0, scale);
}

struct value exact_value(struct exact number, struct arena *arena)
{
    if (number.units == (int64_t)number.units && number.scale <= DECIMAL_MAX_SCALE)
        return value_decimal((int64_t)number.units, number.scale);
    char room[VALUE_FORMAT_BYTES], *end = room + sizeof room, *digits = end;
    for (uint128 rest = number.units < 0 ? -(uint128)number.units : (uint128)number.units; rest;
         rest /= 10)
        *--digits = (char)('0' + rest % 10);
    char *text = arena_alloc(arena, VALUE_FORMAT_BYTES);
    if (!text)
        return value_missing();
    end = place_digits(text, digits, end, number.units < 0, number.scale);
    return value_of_bytes(VALUE_WIDE, text_between(text, end), 0);
}

double number_to_double(struct value number)
{
    const int64_t exact_limit = (int64_t)1 << 53;
    if (number.type == VALUE_DOUBLE)
        return number.real;
    if (number.type == VALUE_DECIMAL && number.units < exact_limit && number.units > -exact_limit)
        return (double)number.units / (double)POWERS_OF_TEN[number.scale];
    /* No double has a digit further out than this. */
    char string[1200];
    struct value_room room;
    struct text text = value_text(number, &room);
    size_t size = MIN(text.size, sizeof string - 1);
    memcpy(string, text.data, size);
    string[size] = '\0';
    return strtod(string, NULL);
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

static struct short_double shorten_by_printing(double magnitude)
{
    char string[32];
    int decimals = isnormal(magnitude) ? 14 : 0;
    for (;; decimals++) {
        snprintf(string, sizeof string, "%.*e", decimals, magnitude);
        if (decimals == 16 || strtod(string, NULL) == magnitude)
            break;
    }
    struct short_double out = {0};
    const char *at = string;
    for (; *at != 'e'; at++)
        if (is_digit(*at))
            out.digits = out.digits * 10 + (uint64_t)(*at - '0');
    out.exponent = (int)strtol(at + 1, NULL, 10) - decimals;
    return out;
}

/* For magnitudes whose product with the needed power of ten fits 128 bits. */
static struct short_double shorten_by_scaling(double magnitude)
{
    int binary_exponent;
    uint64_t mantissa = (uint64_t)ldexp(frexp(magnitude, &binary_exponent), 53);
    int shift = 53 - binary_exponent;
    /* Starts at no more than 15 digits, where at most one decimal reads back as this double. */
    for (int places = MAX(0, 14 - (int)floor(binary_exponent * 0.30103));; places++) {
        uint128 ulp = (uint128)power_of_ten((uint32_t)places), scaled = mantissa * ulp;
        uint128 half = (uint128)1 << (shift - 1);
        uint128 digits = (scaled + half - !(scaled >> shift & 1)) >> shift, back = digits << shift;
        bool narrow_gap = back < scaled && mantissa == (uint64_t)1 << 52;
        if ((back > scaled ? back - scaled : scaled - back) * (narrow_gap ? 4 : 2) < ulp)
            return (struct short_double){(uint64_t)digits, -places};
    }
}

struct short_double double_shorten(double magnitude)
{
    struct short_double out = magnitude >= 1e-4 && magnitude < 1e15
                                  ? shorten_by_scaling(magnitude)
                                  : shorten_by_printing(magnitude);
    for (; out.digits % 10 == 0; out.exponent++)
        out.digits /= 10;
    return out;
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
    int places = 0;
    while (number.digits >= (uint64_t)POWERS_OF_TEN[places + 1])
        places++;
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
