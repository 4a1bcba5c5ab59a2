#include "engine/values/narrow.h"

#include "engine/base/utf8.h"
#include "engine/values/timestamp.h"

#include <math.h>

bool number_survives_as_double(struct value number)
{
    struct exact exact;
    if (number.type == VALUE_DOUBLE)
        return true;
    if (!exact_of(number, &exact))
        return false;
    int128 digits = exact.units < 0 ? -exact.units : exact.units;
    if (digits < POWERS_OF_TEN[DOUBLE_SAFE_DIGITS])
        return true;
    int exponent = -(int)exact.scale;
    for (; digits % 10 == 0; digits /= 10)
        exponent++;
    struct short_double nearest = double_shorten(fabs(number_to_double(number)));
    return nearest.digits == digits && nearest.exponent == exponent;
}

/* A code such as 007, +4930 or 12E3 would not survive as a number. */
static bool may_be_code(struct text text, struct value number)
{
    text = utf8_trim(text);
    if (number_has_leading_zero(text) || text.data[0] == '+' || memchr(text.data, ' ', text.size))
        return true;
    if (number.type != VALUE_DOUBLE)
        return false;
    size_t digits = 0, zeros = 0, at = 0;
    for (; at < text.size && (text.data[at] | 0x20) != 'e'; at++) {
        digits += is_digit(text.data[at]);
        zeros += text.data[at] == '0';
    }
    bool underflows = number.real == 0 && zeros < digits;
    return digits > 17 || underflows || (digits == at && is_digit(text.data[at + 1]));
}

static int two_digits(const char *at)
{
    return (at[0] - '0') * 10 + (at[1] - '0');
}

/* Whether 8 bytes are as in `pattern`, where a 0 stands for any digit. */
ALWAYS_INLINE bool has_pattern(const char *at, const char pattern[8])
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t wanted = load_u64(pattern), offsets = load_u64(at) ^ wanted;
    uint64_t is_separator = (((wanted ^ ones * '0') + ones * 0x7f) & ones * 0x80) >> 7;
    return !(((offsets + ones * 0x76 + is_separator * 9) | offsets) & ones * 0x80);
}

/* The common shape, 2026-01-31T10:00:00.5Z. False means "ask time_read()". */
static bool time_read_iso(struct text text, struct value *out)
{
    const char *at = text.data;
    size_t size = text.size - (at[text.size - 1] == 'Z');
    if (size < 19 || size == 20 || size > 29 || !has_pattern(at, "0000-00-") ||
        !has_pattern(at + 2, "00-00-00") || (at[10] != 'T' && at[10] != ' ') ||
        !has_pattern(at + 11, "00:00:00") || (size > 19 && at[19] != '.'))
        return false;
    int64_t nanos = 0;
    for (size_t i = 20; i < size; i++) {
        if (!is_digit(at[i]))
            return false;
        nanos += (at[i] - '0') * POWERS_OF_TEN[28 - i];
    }
    struct civil_date date = {two_digits(at) * 100 + two_digits(at + 2), two_digits(at + 5),
                              two_digits(at + 8)};
    int hour = two_digits(at + 11), minute = two_digits(at + 14), second = two_digits(at + 17);
    if (!date_is_valid(date) || hour > 23 || minute > 59 || second > 59)
        return false;
    *out = value_time(day_of_date(date) * SECONDS_PER_DAY + hour * 3600 + minute * 60 + second,
                      (uint32_t)nanos);
    return true;
}

/* Whole numbers of 9 to 18 digits, such as ids. */
static bool integer_read_long(struct text text, struct value *out)
{
    int64_t units = 0;
    if (text.size > DECIMAL_MAX_SCALE || text.data[0] == '0')
        return false;
    for (size_t at = 0; at < text.size; at++) {
        if (!is_digit(text.data[at]))
            return false;
        units = units * 10 + (text.data[at] - '0');
    }
    *out = value_integer(units);
    return true;
}

struct value value_narrow_any(struct value value, struct arena *arena)
{
    struct value read;
    struct text text = value_bytes(value);
    if (!text.size)
        return value;
    if (integer_read_long(text, &read) || time_read_iso(text, &read))
        return read;
    if (text_is(text, "true") || text_is(text, "false"))
        return value_bool(text.size == 4);
    if (text_read(text, value.dialect, arena, &read) != READ_OK)
        return value;
    if (read.type == VALUE_WIDE && text_is(value_bytes(read), "-9223372036854775808"))
        read = value_integer(INT64_MIN);
    return value_is_number(read) && may_be_code(text, read) ? value : read;
}
