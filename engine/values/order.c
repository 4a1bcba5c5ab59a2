#include "engine/values/order.h"

#include "engine/values/digits.h"

#include <math.h>

/* A key's first byte. A number's first two bytes also carry its exponent. */
enum {
    CLASS_NEGATIVE = 0x10,
    CLASS_ZERO = 0x50,
    CLASS_POSITIVE = 0x51,
    CLASS_TIME = 0xa0,
    CLASS_CLOCK = 0xa8,
    CLASS_TEXT = 0xb0,
    CLASS_MISSING = 0xff,
    EXPONENT_BIAS = 0x2000,
    LEADING_DIGITS = 18,
};

/* A number as 0.DIGITS * 10^exponent. */
struct significand {
    int sign;
    int64_t exponent;
    uint64_t leading; /* the first 18 digits, padded with zeros */
    struct text rest; /* later digits, to the last that is not zero; may hold the point */
};

static struct significand significand_of_digits(struct text text)
{
    bool negative = text.data[0] == '-';
    const char *at = text.data + negative, *end = text.data + text.size;
    const char *point = memchr(at, '.', (size_t)(end - at));
    struct significand out = {.exponent = (point ? point : end) - at};
    for (; at < end && (*at == '0' || *at == '.'); at++)
        out.exponent -= *at == '0';
    while (end > at && (end[-1] == '0' || end[-1] == '.'))
        end--;
    out.sign = at == end ? 0 : negative ? -1 : 1;
    for (int count = 0; count < LEADING_DIGITS; count++) {
        at += at < end && *at == '.';
        out.leading = out.leading * 10 + (uint64_t)(at < end ? *at++ - '0' : 0);
    }
    out.rest = text_between(at, end);
    return out;
}

ALWAYS_INLINE struct significand significand_of_integer(uint64_t digits, int64_t exponent,
                                                        bool negative)
{
    int count = (int)digits_count(digits);
    return (struct significand){.sign = negative ? -1 : digits != 0,
                                .exponent = exponent + count,
                                .leading =
                                    digits * (uint64_t)POWERS_OF_TEN[LEADING_DIGITS - count]};
}

static struct significand significand_of_other(struct value number, struct value_room *room)
{
    if (number.type != VALUE_DOUBLE)
        return significand_of_digits(value_text(number, room));
    if (number.real == 0)
        return (struct significand){0};
    if (!isfinite(number.real))
        return significand_of_integer(isnan(number.real) ? 2 : 1, INT32_MAX - LEADING_DIGITS,
                                      number.real < 0);
    struct short_double shortest = double_shorten(fabs(number.real));
    return significand_of_integer(shortest.digits, shortest.exponent, number.real < 0);
}

ALWAYS_INLINE struct significand significand_of(struct value number, struct value_room *room)
{
    const int64_t limit = POWERS_OF_TEN[LEADING_DIGITS];
    if (LIKELY(number.type == VALUE_DECIMAL && number.units < limit && number.units > -limit))
        return significand_of_integer((uint64_t)MAX(number.units, -number.units),
                                      -(int64_t)number.scale, number.units < 0);
    return significand_of_other(number, room);
}

static int compare_rests(struct text a, struct text b)
{
    for (size_t i = 0, j = 0;; i++, j++) {
        i += i < a.size && a.data[i] == '.';
        j += j < b.size && b.data[j] == '.';
        if (i == a.size || j == b.size)
            return (i < a.size) - (j < b.size);
        if (a.data[i] != b.data[j])
            return COMPARE(a.data[i], b.data[j]);
    }
}

static int compare_numbers(struct value a, struct value b)
{
    if (a.type == VALUE_DECIMAL && b.type == VALUE_DECIMAL) {
        int128 left = (int128)a.units * POWERS_OF_TEN[b.scale];
        int128 right = (int128)b.units * POWERS_OF_TEN[a.scale];
        return COMPARE(left, right);
    }
    if (a.type != VALUE_WIDE && b.type != VALUE_WIDE) {
        double left = number_to_double(a), right = number_to_double(b);
        if (left < right || left > right)
            return COMPARE(left, right);
    }
    struct value_room rooms[2];
    struct significand x = significand_of(a, &rooms[0]), y = significand_of(b, &rooms[1]);
    if (x.sign != y.sign || !x.sign)
        return COMPARE(x.sign, y.sign);
    if (x.exponent != y.exponent)
        return x.sign * COMPARE(x.exponent, y.exponent);
    if (x.leading != y.leading)
        return x.sign * COMPARE(x.leading, y.leading);
    return x.sign * compare_rests(x.rest, y.rest);
}

static int class_of(struct value value)
{
    return value_is_number(value)        ? CLASS_ZERO
           : value_is_time(value)        ? CLASS_TIME
           : value.type == VALUE_CLOCK   ? CLASS_CLOCK
           : value.type == VALUE_MISSING ? CLASS_MISSING
                                         : CLASS_TEXT;
}

int order_compare_mixed(struct value a, struct value b)
{
    int class = class_of(a);
    if (class != class_of(b))
        return COMPARE(class, class_of(b));
    if (class == CLASS_ZERO)
        return compare_numbers(a, b);
    if (class == CLASS_TIME)
        return a.seconds != b.seconds ? COMPARE(a.seconds, b.seconds) : COMPARE(a.nanos, b.nanos);
    if (class == CLASS_CLOCK)
        return COMPARE(a.units, b.units);
    struct value_room rooms[2];
    return text_compare(value_text(a, &rooms[0]), value_text(b, &rooms[1]));
}

/* Needs slack after `end`. */
static void invert(char *begin, const char *end)
{
    for (; begin < end; begin += 8)
        store_u64(begin, ~load_u64(begin));
}

/* It inverts as it writes, since reading back what was just written in pieces stalls. */
ALWAYS_INLINE char *put_number(char *to, struct significand number, bool descending)
{
    uint64_t direction = -(uint64_t)descending, flip = number.sign < 0 ? ~direction : direction;
    if (!number.sign) {
        *to++ = (char)(CLASS_ZERO ^ direction);
        return to;
    }
    /* An exponent too large for the two bytes follows them in full. */
    int64_t capped = MAX(MIN(number.exponent, EXPONENT_BIAS - 1), 1 - EXPONENT_BIAS);
    int64_t head = (number.sign > 0 ? CLASS_POSITIVE : CLASS_NEGATIVE) * 256 + EXPONENT_BIAS +
                   number.sign * capped;
    *to++ = (char)((uint64_t)head >> 8 ^ direction);
    *to++ = (char)((uint64_t)head ^ direction);
    if (UNLIKELY(capped == EXPONENT_BIAS - 1 || capped == 1 - EXPONENT_BIAS))
        to = store_u32(to,
                       __builtin_bswap32((uint32_t)number.exponent ^ 0x80000000 ^ (uint32_t)flip));
    to = store_u64(to, __builtin_bswap64((number.leading * 2 + (number.rest.size > 0)) ^ flip));
    if (UNLIKELY(number.rest.size)) {
        for (size_t at = 0; at < number.rest.size; at++)
            if (number.rest.data[at] != '.')
                *to++ = (char)((uint8_t)number.rest.data[at] ^ flip);
        *to++ = (char)flip;
    }
    return to;
}

/* Ends with 0. The bytes 0 and 1 are written as 1,1 and 1,2. */
static char *put_text(char *to, struct text text)
{
    size_t at = 0;
    for (; at < text.size; at += 8) {
        uint64_t word = load_u64(text.data + at);
        uint64_t low_bytes = (word - EACH_BYTE(2)) & ~word & EACH_BYTE(0x80);
        if (UNLIKELY(load_prefix(&low_bytes, text.size - at)))
            break;
        store_u64(to + at, word);
    }
    for (to += MIN(at, text.size); at < text.size; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        if (UNLIKELY(byte < 2)) {
            *to++ = 1;
            byte++;
        }
        *to++ = (char)byte;
    }
    *to++ = 0;
    return to;
}

char *order_key_put(char *begin, struct value value, bool descending)
{
    struct value_room room;
    char *to = begin;
    int class = class_of(value);
    if (class == CLASS_ZERO)
        return put_number(to, significand_of(value, &room), descending);
    *to++ = (char)class;
    if (class == CLASS_TEXT)
        to = put_text(to, value_text(value, &room));
    if (class == CLASS_TIME || class == CLASS_CLOCK)
        to = store_u64(to, __builtin_bswap64((uint64_t)value.units ^ (uint64_t)1 << 63));
    if (class == CLASS_TIME)
        to = store_u32(to, __builtin_bswap32(value.nanos));
    if (descending && class != CLASS_MISSING)
        invert(begin, to);
    return to;
}

enum ordered_kind order_key_kind(const char *key)
{
    uint8_t class = (uint8_t)*key;
    return (class >= CLASS_TIME) + (class >= CLASS_CLOCK) + (class >= CLASS_TEXT) +
           (class == CLASS_MISSING);
}

uint64_t order_rank(struct value value)
{
    int class = class_of(value);
    struct value_room room;
    if (class == CLASS_ZERO)
        return order_rank_of_real(number_to_double(value));
    if (class == CLASS_TIME)
        return order_rank_of_time(value.seconds);
    if (class == CLASS_TEXT)
        return order_rank_of_text(value_text(value, &room));
    return class == CLASS_CLOCK ? order_rank_of_text((struct text){(char[8]){0}, 0}) - 1
                                : UINT64_MAX;
}
