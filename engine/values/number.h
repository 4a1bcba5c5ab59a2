/* Numbers from text and back. Decimals stay exact; only an exponent makes a double. */
#pragma once

#include "engine/base/limits.h"
#include "engine/values/value.h"

extern const int64_t POWERS_OF_TEN[DECIMAL_MAX_SCALE + 1];
extern const int128 WIDE_POWERS_OF_TEN[LIMIT_DIGITS + 1];

/* Each byte is a digit's value, and the lowest byte the first digit. */
ALWAYS_INLINE uint32_t number_of_eight_digits(uint64_t digits)
{
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
    return (uint32_t)(digits * 10000 + (digits >> 32));
}

/*
 * The common shape, with no branch on the digits: an optional minus, then up to 8 characters of
 * digits with at most one decimal mark among them. False means "ask number_read()".
 */
ALWAYS_INLINE bool number_read_short(struct value text, struct value *out)
{
    const uint64_t ones = 0x0101010101010101;
    bool negative = text.data[0] == '-';
    uint32_t size = text.size - negative;
    if (UNLIKELY(size - 1 >= 8))
        return false;
    /* Right-aligned, so that the missing places are leading zeros. */
    uint64_t digits = (load_u64(text.data + negative) ^ ones * '0') << (64 - 8 * size);
    uint64_t others = ((digits + ones * 0x76) | digits) & ones * 0x80;
    uint32_t scale = 0;
    if (others) {
        unsigned mark_bit = (unsigned)__builtin_ctzll(others) - 7;
        unsigned mark = (text.dialect & DIALECT_COMMA ? ',' : '.') ^ '0';
        scale = 7 - mark_bit / 8;
        if (UNLIKELY((others & (others - 1)) || (uint8_t)(digits >> mark_bit) != mark || !scale ||
                     !(text.dialect & DIALECT_MARK)))
            return false;
        uint64_t before = ((uint64_t)1 << mark_bit) - 1;
        digits = (digits & before) << 8 | (digits & ~before << 8);
    }
    int64_t units = number_of_eight_digits(digits);
    *out = value_decimal(negative ? -units : units, scale);
    return true;
}

/* Any spelling. A wide decimal's digits go to the arena. */
enum reading number_read(struct text text, unsigned dialect, struct arena *arena,
                         struct value *out);
/* The code point of the currency sign in a text that number_read() accepts, or 0. */
uint32_t number_currency(struct text text);
/* Whether digits start with a zero that a number would lose, as in 007. */
bool number_has_leading_zero(struct text text);

/* A decimal of up to LIMIT_DIGITS digits, for arithmetic. */
struct exact {
    int128 units;
    uint32_t scale;
};

/* Up to LIMIT_DIGITS. */
static inline int128 power_of_ten(uint32_t power)
{
    return WIDE_POWERS_OF_TEN[power];
}

/* False for a double, or a decimal that is too long. */
bool exact_of(struct value number, struct exact *out);
bool exact_fits(struct exact number);
bool exact_rescale(struct exact *number, uint32_t scale); /* upwards; false on overflow */
/* The same number with no zeros at the end of its fraction. */
static inline struct exact exact_shortest(struct exact number)
{
    /* 2^64 is 1 modulo 5, which spares most numbers a long division. */
    for (; number.scale && !(number.units & 1); number.scale--) {
        uint128 size = number.units < 0 ? -(uint128)number.units : (uint128)number.units;
        if (((uint64_t)size % 5 + (uint64_t)(size >> 64) % 5) % 5)
            break;
        number.units /= 10;
    }
    return number;
}

/* Its units at another scale, cut towards zero. They must fit. */
static inline int128 exact_units_at(struct exact number, uint32_t scale)
{
    return number.scale > scale ? number.units / power_of_ten(number.scale - scale)
                                : number.units * power_of_ten(scale - number.scale);
}

struct value exact_value(struct exact number, struct arena *arena);

/* These three give the nearest double. */
double exact_ratio(int128 dividend, int128 divisor);
double exact_to_double(struct exact number);
double number_to_double(struct value number);

/* The same number with no zeros at the end of its fraction. */
struct value number_shortest(struct value number);

/* The scale is at most 24. Returns the end, and may touch 7 bytes past it. */
char *decimal_format(char *to, int64_t units, uint32_t scale);

/* A finite, positive double as the fewest digits that read back the same: digits * 10^exponent. */
struct short_double {
    uint64_t digits;
    int exponent;
};
struct short_double double_shorten(double magnitude);
char *double_format(char *to, double real);

/* The decimal that a double prints as. Its magnitude is above 0 and below 1e38. */
static inline struct exact exact_of_double(double real)
{
    struct short_double shortest = double_shorten(__builtin_fabs(real));
    int128 units = shortest.digits * power_of_ten((uint32_t)MAX(shortest.exponent, 0));
    return (struct exact){real < 0 ? -units : units, (uint32_t)MAX(-shortest.exponent, 0)};
}
