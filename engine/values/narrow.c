#include "engine/values/narrow.h"

#include "engine/values/reader.h"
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

bool number_spells_double(struct value number)
{
    enum { MOST_DIGITS = 17, MOST_SCALE = 27, FRACTION_BITS = 52, BIAS = 1075 };
    struct exact exact;
    if (!exact_of(number, &exact) || exact.scale > MOST_SCALE)
        return false;
    int128 digits = exact.units < 0 ? -exact.units : exact.units;
    double nearest = fabs(exact_to_double(exact));
    uint64_t bits = load_u64(&nearest), one = (uint64_t)1 << FRACTION_BITS;
    /* The double times 10^scale is `scaled` / 2^shift. */
    int128 scaled = (power_of_ten(exact.scale) >> exact.scale) * ((bits & (one - 1)) | one);
    int shift = BIAS - (int)(bits >> FRACTION_BITS) - (int)exact.scale;
    if (digits >= POWERS_OF_TEN[MOST_DIGITS] || shift >= 120 || shift <= -8)
        return false;
    int128 gap = shift > 0 ? scaled - (digits << shift) : (scaled << -shift) - digits;
    return 2 * (gap < 0 ? -gap : gap) <= (shift > 0 ? (int128)1 << shift : 0);
}

/* A code such as 007, +4930 or 12E3 would not survive as a number. */
static bool may_be_code(struct text text, struct value number)
{
    if (number_has_leading_zero(text) || text.data[0] == '+' || memchr(text.data, ' ', text.size))
        return true;
    /* (1) may be a footnote, and (3,4) a pair. */
    if (text.data[0] == '(')
        return !memchr(text.data, '.', text.size);
    if (number.type != VALUE_DOUBLE)
        return false;
    /* Infinity is also a word, and JSON has no number for it. */
    if (isinf(number.real))
        return true;
    size_t digits = 0, zeros = 0, at = 0;
    for (; at < text.size && (text.data[at] | 0x20) != 'e'; at++) {
        digits += is_digit(text.data[at]);
        zeros += text.data[at] == '0';
    }
    bool underflows = number.real == 0 && zeros < digits;
    return digits > 17 || underflows || (digits == at && is_digit(text.data[at + 1]));
}

static bool has_unit(struct text text)
{
    return number_currency(text) ||
           (!is_digit(text.data[text.size - 1]) && memchr(text.data, '%', text.size));
}

struct value value_narrow_any(struct value value, struct arena *arena)
{
    struct value read;
    struct text text = value_bytes(value);
    if (!text.size || !text_may_be_measure(text))
        return value;
    if (time_read_iso(text, &read))
        return read;
    if (text_is(text, "true") || text_is(text, "false"))
        return value_bool(text.size == 4);
    if (text_read(text, value.dialect, arena, &read) != READ_OK)
        return value;
    text = text_trimmed(text);
    /* A month would gain a day. */
    if (value_is_time(read))
        return text.size == strlen("2026-01") ? value : read;
    if (read.type == VALUE_WIDE && text_is(value_bytes(read), "-9223372036854775808"))
        read = value_integer(INT64_MIN);
    return may_be_code(text, read) || has_unit(text) ? value : read;
}
