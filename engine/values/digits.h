/* Decimal digits to integers and back, eight at a time. For use within engine/values. */
#pragma once

#include "engine/values/number.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* So many digits always fit a uint64_t. */
enum { WORD_DIGITS = 19 };

static inline const char *digits_skip(const char *at, const char *end)
{
    while (at < end && is_digit(*at))
        at++;
    return at;
}

/* Appends the digits at `at` to `number`, which wraps. Reads nothing past `end`. */
ALWAYS_INLINE const char *digits_take(const char *at, const char *end, uint64_t *number)
{
    for (; end - at >= 8; at += 8) {
        uint64_t digits = load_u64(at) ^ EACH_BYTE('0');
        if (((digits + EACH_BYTE(0x76)) | digits) & EACH_BYTE(0x80))
            break;
        *number = *number * 100000000 + number_of_eight_digits(digits);
    }
    for (; at < end && is_digit(*at); at++)
        *number = *number * 10 + (uint64_t)(*at - '0');
    return at;
}

/* Zero has none. */
static inline unsigned digits_count(uint64_t number)
{
    unsigned count = (unsigned)(64 - __builtin_clzll(number | 1)) * 1233 >> 12; /* log10(2) */
    return count + (number >= (uint64_t)power_of_ten(count));
}

/* A number below 10^8 as eight characters, split in halves three times over within one word. */
static inline uint64_t digits_spread(uint32_t number)
{
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - tens * 10) << 8 | EACH_BYTE('0');
}

static inline char *digits_put_few(char *to, uint64_t number, unsigned count)
{
    store_u64(to, digits_spread((uint32_t)number) >> (64 - 8 * count));
    return to + count;
}

/* Writes 1 to 24 digits, with zeros in front. Touches at least 8 bytes. Returns the end. */
ALWAYS_INLINE char *digits_put(char *to, uint64_t number, unsigned count)
{
    if (count <= 8)
        return digits_put_few(to, number, count);
    uint64_t upper = number / 100000000;
    if (count <= 16)
        to = digits_put_few(to, upper, count - 8);
    else
        to =
            digits_put_few(digits_put_few(to, upper / 100000000, count - 16), upper % 100000000, 8);
    return digits_put_few(to, number % 100000000, 8);
}
