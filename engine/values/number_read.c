/* The spellings of a number that number_read_short() passes on. */
#include "engine/values/digits.h"
#include "engine/values/double.h"
#include "engine/values/reader.h"

#include <math.h>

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
    const char *at = digits_skip(begin, end);
    const char *sign = grouping_at(at, end, mark);
    if (!sign)
        return at;
    if (at == begin || at - begin > 3 || *begin == '0')
        return NULL;
    ptrdiff_t group_size = 0;
    while (starts_with(at, end, sign)) {
        const char *group = at + strlen(sign);
        at = digits_skip(group, end);
        group_size = at - group;
        bool is_lakh = group_size == 2 && *sign == ',';
        if (group_size != 3 && !is_lakh)
            return NULL;
    }
    return group_size == 3 ? at : NULL;
}

/* From the "e" to the end. */
static bool is_exponent(const char *at, const char *end)
{
    if ((*at++ | 0x20) != 'e')
        return false;
    at += at < end && (*at == '-' || *at == '+');
    return at < end && digits_skip(at, end) == end;
}

/* Fills in all but the sign. */
static bool spell(struct text text, char mark, struct spelling *out)
{
    const char *at = text.data, *end = text.data + text.size;
    const char *whole_end = skip_whole(at, end, mark);
    if (!whole_end)
        return false;
    out->whole = text_between(at, whole_end);
    at = whole_end + (whole_end < end && *whole_end == mark);
    out->fraction = text_between(at, digits_skip(at, end));
    at += out->fraction.size;
    if (!out->whole.size && !out->fraction.size)
        return false;
    out->exponent = text_between(at, end);
    return at == end || is_exponent(at, end);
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

/* Writes the number with no groups, no plus, no spare zero in front, and a point. */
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
    return text_between(begin, to);
}

static enum reading finite_double(double real, struct value *out)
{
    if (!isfinite(real))
        return READ_OTHER;
    *out = value_double(real);
    return READ_OK;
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
    return finite_double(double_of_text(plain), out);
}

/* 192.168.100.200 is also a well-formed number with a decimal comma. */
static bool may_be_address(struct text text)
{
    int dots = 0;
    for (size_t at = 0; at < text.size; at++)
        dots += text.data[at] == '.';
    return dots == 3 && !memchr(text.data, ',', text.size);
}

/* Digits with marks, groups and an exponent. The sign was taken off. */
static enum reading read_grouped(struct text text, bool negative, unsigned dialect,
                                 struct arena *arena, struct value *out)
{
    struct spelling usual = {.negative = negative}, other = usual;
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

/* The code point of the currency sign of `size` bytes at `at`, or 0. */
static uint32_t currency_at(const char *at, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)at;
    if (size == 1)
        return bytes[0] == '$' ? '$' : 0;
    if (size == 2)
        return bytes[0] == 0xc2 && bytes[1] >= 0xa2 && bytes[1] <= 0xa5 ? bytes[1] : 0;
    /* Unicode's block of currency symbols, from U+20A0. */
    return bytes[0] == 0xe2 && bytes[1] == 0x82 && bytes[2] >= 0xa0 ? 0x2000U + bytes[2] : 0;
}

/* What stands around the digits of an amount: at most one sign, and one unit. */
struct amount {
    struct text digits;
    char sign;     /* + or - in front, ( for parentheses, ~ for a minus behind; or 0 */
    uint32_t unit; /* a currency sign, % or 0 */
};

static struct text without_ends(struct text text, size_t front, size_t back)
{
    return (struct text){text.data + front, text.size - front - back};
}

static bool strip_sign(struct amount *amount)
{
    struct text text = amount->digits;
    if (amount->sign || text.size < 2)
        return false;
    char first = text.data[0], last = text.data[text.size - 1];
    if (first == '(' && last == ')')
        *amount = (struct amount){text_trimmed(without_ends(text, 1, 1)), '(', amount->unit};
    else if (first == '-' || first == '+')
        *amount = (struct amount){without_ends(text, 1, 0), first, amount->unit};
    else if (starts_with(text.data, text.data + text.size, "\u2212"))
        *amount = (struct amount){without_ends(text, 3, 0), '-', amount->unit};
    else if (last == '-')
        *amount = (struct amount){without_ends(text, 0, 1), '~', amount->unit};
    return amount->sign;
}

static bool strip_unit(struct amount *amount)
{
    const char *begin = amount->digits.data, *end = begin + amount->digits.size;
    if (amount->unit)
        return false;
    for (size_t size = 1; size <= 3 && size < amount->digits.size && !amount->unit; size++) {
        if ((amount->unit = currency_at(begin, size)))
            begin += size;
        else if ((amount->unit = end[-1] == '%' ? '%' : currency_at(end - size, size)))
            end -= size;
    }
    if (!amount->unit)
        return false;
    /* French sets a narrow no-break space before the unit. */
    if (end - begin > 3 && starts_with(end - 3, end, "\u202f"))
        end -= 3;
    amount->digits = text_trimmed(text_between(begin, end));
    return true;
}

static struct amount amount_of(struct text text)
{
    struct amount amount = {.digits = text};
    while (strip_sign(&amount) || strip_unit(&amount))
        continue;
    return amount;
}

/* Whether a unit or an accountant's negative stands around digits that are no code. */
static bool is_amount(struct amount amount)
{
    struct text digits = amount.digits;
    if (!is_digit(digits.data[digits.size - 1]) || memchr(digits.data, 'e', digits.size) ||
        memchr(digits.data, 'E', digits.size))
        return false;
    const char *end = digits.data + digits.size;
    /* 1- is as likely a grade or half a range, and (030) is an area code. */
    if (amount.sign == '~')
        return digits_skip(digits.data, end) < end;
    return amount.unit || !number_has_leading_zero(digits);
}

static enum reading read_any(struct text text, unsigned dialect, struct arena *arena,
                             struct value *out)
{
    struct amount amount = amount_of(text);
    struct text digits = amount.digits;
    bool negative = amount.sign && amount.sign != '+';
    bool is_bare = !amount.unit && amount.sign != '(' && amount.sign != '~';
    if (is_bare && (text_is_word(digits, "inf") || text_is_word(digits, "infinity"))) {
        *out = value_double(negative ? -INFINITY : INFINITY);
        return READ_OK;
    }
    if (!digits.size || !(is_digit(*digits.data) || *digits.data == '.' || *digits.data == ','))
        return text_is_marker(text) ? READ_MARKER : READ_OTHER;
    char last = digits.data[digits.size - 1];
    if (is_bare ? !is_digit(last) && last != '.' : !is_amount(amount))
        return READ_OTHER;
    return read_grouped(digits, negative, dialect, arena, out);
}

/* Digits with the dialect's mark and an exponent are read in one pass. */
enum reading number_read(struct text text, unsigned dialect, struct arena *arena, struct value *out)
{
    text = text_trimmed(text);
    if (!text.size)
        return READ_MARKER;
    if (is_letter(text.data[0]) && (text.data[0] | 0x20) != 'i')
        return text_is_marker(text) ? READ_MARKER : READ_OTHER;
    bool negative = text.data[0] == '-';
    const char *begin = text.data + negative, *end = text.data + text.size;
    uint64_t digits = 0;
    const char *at = digits_take(begin, end, &digits);
    struct text whole = text_between(begin, at), fraction = {at, 0};
    if (end - at > 1 && dialect & DIALECT_MARK && *at == (dialect & DIALECT_COMMA ? ',' : '.')) {
        fraction = text_between(at + 1, digits_take(at + 1, end, &digits));
        at += 1 + fraction.size;
    }
    if (!whole.size || (at < end && !is_letter(*at)))
        return read_any(text, dialect, arena, out);
    if (at < end && !is_exponent(at, end))
        return READ_OTHER;
    bool fits_word = whole.size + fraction.size <= WORD_DIGITS;
    if (fits_word && at < end) {
        int64_t exponent = exponent_of_text(text_between(at + 1, end)) - (int64_t)fraction.size;
        double real = double_of_decimal(digits, exponent);
        return finite_double(negative ? -real : real, out);
    }
    if (!fits_word || digits > INT64_MAX)
        return evaluate(&(struct spelling){negative, whole, fraction, text_between(at, end)}, arena,
                        out);
    *out = value_decimal(negative ? -(int64_t)digits : (int64_t)digits, (uint32_t)fraction.size);
    return READ_OK;
}

uint32_t number_currency(struct text text)
{
    if (!text.size ||
        (is_digit(text.data[text.size - 1]) && is_digit(text.data[text.data[0] == '-'])))
        return 0;
    uint32_t unit = amount_of(text_trimmed(text)).unit;
    return unit == '%' ? 0 : unit;
}

bool number_has_leading_zero(struct text text)
{
    size_t at = text.size && (text.data[0] == '-' || text.data[0] == '+');
    return at + 1 < text.size && text.data[at] == '0' && text.data[at + 1] != '.' &&
           text.data[at + 1] != ',';
}
