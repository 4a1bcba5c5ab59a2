#include "engine/rows/summary.h"

#include "engine/base/limits.h"
#include "engine/rows/encoding.h"
#include "engine/rows/number.h"
#include "engine/rows/order.h"

#include <stdio.h>
#include <unistr.h>
#include <uniwidth.h>

#define BIT(type) (1U << (type))

enum { DOUBLE_SAFE_DIGITS = 15 };

/* A code such as 007, +4930 or 12E3 would not survive as a number. */
static bool may_be_code(struct text text, struct value number)
{
    if (number_has_leading_zero(text) || text.data[0] == '+' ||
        memchr(text.data + 1, ' ', text.size - 1))
        return true;
    if (number.type != VALUE_DOUBLE)
        return false;
    size_t digits = 0, at = 0;
    for (; at < text.size && (text.data[at] | 0x20) != 'e'; at++)
        digits += is_digit(text.data[at]);
    return digits > 17 || (digits == at && is_digit(text.data[at + 1]));
}

struct value value_narrow(struct value value, struct arena *arena)
{
    struct value read;
    if (value.type != VALUE_TEXT || !value.size)
        return value;
    struct text text = value_bytes(value);
    if (text_is(text, "true") || text_is(text, "false"))
        return value_bool(text.size == 4);
    if (!number_read_short(value, &read) && text_read(text, value.style, arena, &read) != READ_OK)
        return value;
    return value_is_number(read) && may_be_code(text, read) ? value : read;
}

static enum column_type add_exact(struct summary *summary, struct value number)
{
    struct exact exact;
    if (!exact_of(number, &exact))
        return COLUMN_TEXT;
    uint32_t digits = 1;
    for (int128 limit = 10; exact.units >= limit || exact.units <= -limit; limit *= 10)
        digits++;
    summary->precision = MAX(summary->precision, digits);
    summary->whole_digits = MAX(summary->whole_digits, digits - MIN(digits, exact.scale));
    summary->scale = MAX(summary->scale, exact.scale);
    return number.type == VALUE_DECIMAL && !exact.scale ? COLUMN_INTEGER : COLUMN_DECIMAL;
}

static enum column_type add_type(struct summary *summary, struct value value)
{
    switch (value.type) {
    case VALUE_BOOL:
        return COLUMN_BOOL;
    case VALUE_DECIMAL:
    case VALUE_WIDE:
        return add_exact(summary, value);
    case VALUE_DOUBLE:
        return COLUMN_DOUBLE;
    case VALUE_DATE:
        return COLUMN_DATE;
    case VALUE_TIME:
        summary->has_nanos |= value.nanos % 1000 != 0;
        return COLUMN_TIME;
    case VALUE_NESTED:
        return COLUMN_NESTED;
    case VALUE_BYTES:
        return COLUMN_BYTES;
    default:
        return COLUMN_TEXT;
    }
}

/* `value` is shown; `read` is what it is ordered by. */
static void widen(struct extreme *extreme, int direction, struct value value, struct value read)
{
    if (read.type == VALUE_MISSING || (extreme->value.type != VALUE_MISSING &&
                                       order_compare(read, extreme->value) * direction <= 0))
        return;
    extreme->bytes.size = 0;
    struct value_room room;
    if (buffer_reserve(&extreme->bytes, 1))
        buffer_append_text(&extreme->bytes, value_text(value, &room));
    extreme->value = extreme->bytes.failed ? value_missing() : read;
    if (value_has_bytes(extreme->value))
        extreme->value.data = extreme->bytes.data;
}

static void add_range(struct summary *summary, struct value value, struct arena *scratch)
{
    struct value read = value, shown = value;
    if (value_is_text(value) &&
        text_read(value_bytes(value), value.style, scratch, &read) != READ_OK)
        read = value;
    if (value_is_number(read))
        shown = read = number_shortest(read);
    widen(&summary->min, -1, shown, read);
    widen(&summary->max, 1, shown, read);
}

static int check(const struct summary *summary, struct error *err)
{
    return summary->min.bytes.failed || summary->max.bytes.failed ? error_no_memory(err) : 0;
}

int summary_add(struct summary *summary, const struct value *values, uint32_t count,
                enum summary_parts parts, struct arena *scratch, struct error *err)
{
    for (uint32_t i = 0; i < count; i++) {
        struct value value = values[i];
        struct value_room room;
        if (value.type == VALUE_MISSING) {
            summary->missing++;
            continue;
        }
        if (value.type != VALUE_TEXT || !(summary->types & BIT(COLUMN_TEXT)))
            summary->types |= BIT(add_type(summary, value_narrow(value, scratch)));
        if (parts & SUMMARY_WIDTH) {
            uint32_t width = text_show(value_text(value, &room), NULL);
            summary->width = MAX(summary->width, width);
        }
        if (parts & SUMMARY_RANGE)
            add_range(summary, value, scratch);
    }
    return check(summary, err);
}

static void encode_extreme(const struct extreme *extreme, struct buffer *out)
{
    value_append(out, extreme->value);
    if (extreme->value.type != VALUE_MISSING)
        value_append(out, value_of_bytes(VALUE_STRING, buffer_text(&extreme->bytes), 0));
}

static void merge_extreme(struct extreme *extreme, int direction, const char **from)
{
    struct value read = value_decode(from);
    if (read.type != VALUE_MISSING)
        widen(extreme, direction, value_decode(from), read);
}

void summary_encode(const struct summary *summary, struct buffer *out)
{
    buffer_append(out, summary, offsetof(struct summary, min));
    encode_extreme(&summary->min, out);
    encode_extreme(&summary->max, out);
}

int summary_merge(struct summary *into, const char **from, struct error *err)
{
    struct summary later;
    memcpy(&later, *from, offsetof(struct summary, min));
    *from += offsetof(struct summary, min);
    into->types |= later.types;
    into->missing += later.missing;
    into->whole_digits = MAX(into->whole_digits, later.whole_digits);
    into->scale = MAX(into->scale, later.scale);
    into->precision = MAX(into->precision, later.precision);
    into->width = MAX(into->width, later.width);
    into->has_nanos |= later.has_nanos;
    merge_extreme(&into->min, -1, from);
    merge_extreme(&into->max, 1, from);
    return check(into, err);
}

enum column_type summary_type(const struct summary *summary)
{
    const uint32_t exact = BIT(COLUMN_INTEGER) | BIT(COLUMN_DECIMAL);
    uint32_t types = summary->types;
    if (!types)
        return COLUMN_EMPTY;
    if (types & BIT(COLUMN_DECIMAL) && !(types & ~exact))
        return summary->whole_digits + summary->scale <= LIMIT_DIGITS ? COLUMN_DECIMAL
                                                                      : COLUMN_TEXT;
    if (!(types & (types - 1)))
        return (enum column_type)__builtin_ctz(types);
    if ((types & ~exact) == BIT(COLUMN_DOUBLE) && summary->precision <= DOUBLE_SAFE_DIGITS)
        return COLUMN_DOUBLE;
    return types == (BIT(COLUMN_DATE) | BIT(COLUMN_TIME)) ? COLUMN_TIME : COLUMN_TEXT;
}

const char *column_type_name(enum column_type type)
{
    static const char *const names[] = {
        [COLUMN_EMPTY] = "empty",     [COLUMN_BOOL] = "bool",     [COLUMN_INTEGER] = "integer",
        [COLUMN_DECIMAL] = "decimal", [COLUMN_DOUBLE] = "double", [COLUMN_DATE] = "date",
        [COLUMN_TIME] = "time",       [COLUMN_TEXT] = "text",     [COLUMN_NESTED] = "nested",
        [COLUMN_BYTES] = "bytes",
    };
    return names[type];
}

void summary_free(struct summary *summary)
{
    buffer_free(&summary->min.bytes);
    buffer_free(&summary->max.bytes);
}

uint32_t text_show(struct text text, struct buffer *out)
{
    uint32_t width = 0;
    for (size_t at = 0; at < text.size;) {
        ucs4_t character;
        char escape[8];
        struct text shown = {text.data + at, 0};
        shown.size = (size_t)u8_mbtouc(&character, (const uint8_t *)shown.data, text.size - at);
        at += shown.size;
        int cells = character ? uc_width(character, "UTF-8") : -1;
        if (cells < 0) {
            cells = character == '\n' ? snprintf(escape, sizeof escape, "\\n")
                    : character == '\t'
                        ? snprintf(escape, sizeof escape, "\\t")
                        : snprintf(escape, sizeof escape, "\\x%02x", (uint8_t)character);
            shown = text_of(escape);
        }
        width += (uint32_t)cells;
        if (out)
            buffer_append_text(out, shown);
    }
    return width;
}
