/* The spellings of a number that number_read_short() passes on. */
#include "engine/base/utf8.h"
#include "engine/values/number.h"

#include <math.h>
#include <stdlib.h>

/* A number taken apart under one decimal mark. */
struct spelling {
    bool negative;
    struct text whole;    /* digits, perhaps in groups */
    struct text fraction; /* digits */
    struct text exponent; /* from the "e" on */
};

static bool starts_with(const char *at, const char *end, const char *prefix)
{
    size_t size = strlen(prefix);
    return (size_t)(end - at) >= size && !memcmp(at, prefix, size);
}

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && is_digit(*at))
        at++;
    return at;
}

/* What separates thousands at `at`, or NULL. */
static const char *grouping_at(const char *at, const char *end, char mark)
{
    const char *const signs[] = {mark == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
    if (at == end || *at == mark)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (starts_with(at, end, signs[i]))
            return signs[i];
    return NULL;
}

/* The end of the whole part, or NULL if its groups are of the wrong sizes. */
static const char *skip_whole(const char *begin, const char *end, char mark)
{
    const char *at = skip_digits(begin, end);
    const char *sign = grouping_at(at, end, mark);
    if (!sign)
        return at;
    if (at == begin || at - begin > 3 || *begin == '0')
        return NULL;
    ptrdiff_t group_size = 0;
    while (starts_with(at, end, sign)) {
        const char *group = at + strlen(sign);
        at = skip_digits(group, end);
        group_size = at - group;
        bool is_lakh = group_size == 2 && *sign == ',';
        if (group_size != 3 && !is_lakh)
            return NULL;
    }
    return group_size == 3 ? at : NULL;
}

static bool spell(struct text text, char mark, struct spelling *out)
{
    const char *at = text.data, *end = text.data + text.size;
    bool typeset_minus = starts_with(at, end, "\u2212");
    *out = (struct spelling){.negative = *at == '-' || typeset_minus};
    at += typeset_minus ? 3 : *at == '-' || *at == '+';
    const char *whole_end = skip_whole(at, end, mark);
    if (!whole_end)
        return false;
    out->whole = text_between(at, whole_end);
    at = whole_end + (whole_end < end && *whole_end == mark);
    out->fraction = text_between(at, skip_digits(at, end));
    at += out->fraction.size;
    if (!out->whole.size && !out->fraction.size)
        return false;
    if (at == end)
        return true;
    out->exponent = text_between(at, end);
    if ((*at++ | 0x20) != 'e')
        return false;
    at += at < end && (*at == '-' || *at == '+');
    return at < end && skip_digits(at, end) == end;
}

static bool add_digits(struct text digits, int64_t *units)
{
    for (size_t at = 0; at < digits.size; at++)
        if (is_digit(digits.data[at]) &&
            (__builtin_mul_overflow(*units, 10, units) ||
             __builtin_add_overflow(*units, digits.data[at] - '0', units)))
            return false;
    return true;
}

/* Writes the number with no groups, no plus, no spare zero in front, a point and a final NUL. */
static struct text write_plainly(char *begin, const struct spelling *number)
{
    char *to = begin;
    if (number->negative)
        *to++ = '-';
    const char *digits = to;
    for (size_t at = 0; at < number->whole.size; at++)
        if (is_digit(number->whole.data[at]) && (to > digits || number->whole.data[at] != '0'))
            *to++ = number->whole.data[at];
    if (to == digits)
        *to++ = '0';
    if (number->fraction.size) {
        *to++ = '.';
        to = mempcpy(to, number->fraction.data, number->fraction.size);
    }
    if (number->exponent.size)
        to = mempcpy(to, number->exponent.data, number->exponent.size);
    *to = '\0';
    return text_between(begin, to);
}

static enum reading evaluate(const struct spelling *number, struct arena *arena, struct value *out)
{
    int64_t units = 0;
    if (!number->exponent.size && number->fraction.size <= DECIMAL_MAX_SCALE &&
        add_digits(number->whole, &units) && add_digits(number->fraction, &units)) {
        *out = value_decimal(number->negative ? -units : units, (uint32_t)number->fraction.size);
        return READ_OK;
    }
    char *room =
        arena_alloc(arena, number->whole.size + number->fraction.size + number->exponent.size + 4);
    if (!room)
        return READ_OTHER;
    struct text plain = write_plainly(room, number);
    if (!number->exponent.size) {
        *out = value_of_bytes(VALUE_WIDE, plain, 0);
        return READ_OK;
    }
    double real = strtod(plain.data, NULL);
    if (!isfinite(real))
        return READ_OTHER;
    *out = value_double(real);
    return READ_OK;
}

/* 192.168.100.200 is also a well-formed number with a decimal comma. */
static bool may_be_address(struct text text)
{
    int dots = 0;
    for (size_t at = 0; at < text.size; at++)
        dots += text.data[at] == '.';
    return dots == 3 && !memchr(text.data, ',', text.size);
}

enum reading number_read(struct text text, unsigned dialect, struct arena *arena, struct value *out)
{
    text = utf8_trim(text);
    if (!text.size || !(is_digit(text.data[text.size - 1]) || text.data[text.size - 1] == '.'))
        return text_is_marker(text) ? READ_MARKER : READ_OTHER;
    if (is_letter(text.data[0]))
        return READ_OTHER;
    struct spelling usual, other;
    bool fits = spell(text, dialect & DIALECT_COMMA ? ',' : '.', &usual);
    if (fits && (dialect & DIALECT_MARK))
        return evaluate(&usual, arena, out);
    if (!spell(text, dialect & DIALECT_COMMA ? '.' : ',', &other) || may_be_address(text))
        return fits ? evaluate(&usual, arena, out) : READ_OTHER;
    if (dialect & DIALECT_MARK)
        return READ_WRONG_MARK;
    if (fits && usual.fraction.size != other.fraction.size)
        return READ_OPEN_MARK;
    return evaluate(&other, arena, out);
}

bool number_has_leading_zero(struct text text)
{
    size_t at = text.size && (text.data[0] == '-' || text.data[0] == '+');
    return at + 1 < text.size && text.data[at] == '0' && text.data[at + 1] != '.' &&
           text.data[at + 1] != ',';
}
