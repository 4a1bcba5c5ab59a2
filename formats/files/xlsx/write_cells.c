#include "formats/files/xlsx/write_cells.h"

#include "engine/base/lane.h"
#include "engine/values/narrow.h"
#include "engine/values/timestamp.h"
#include "formats/files/xlsx/cells.h"
#include "formats/files/xlsx/markup.h"

#include <math.h>
#include <stdio.h>

enum { MOST_UNITS = 32767, LONGEST_ESCAPE = 7, MARKUP_BYTES = 96, FIRST_TRUE_SERIAL = 61 };

#define PUT(to, literal) ((char *)mempcpy(to, literal, sizeof(literal) - 1))

/* Excel counts in UTF-16. */
static bool fits_cell(struct text text)
{
    size_t units = 0;
    for (size_t at = 0; text.size > MOST_UNITS && at < text.size; at++)
        units += ((text.data[at] & 0xc0) != 0x80) + ((uint8_t)text.data[at] >= 0xf0);
    return units <= MOST_UNITS;
}

/* What XML cannot hold is written as _x0001_, and so is the start of anything that looks so. */
static char *put_special(char *to, const char **from, const char *end)
{
    const char *at = (*from)++;
    bool is_noncharacter = *at == '\xef' && at[1] == '\xbf' && (at[2] | 1) == '\xbf';
    *from += is_noncharacter ? 2 : 0;
    switch (*at) {
    case '&':
        return PUT(to, "&amp;");
    case '<':
        return PUT(to, "&lt;");
    case '>':
        return PUT(to, "&gt;");
    case '\t':
    case '\n':
    case '\r':
        return to + sprintf(to, "&#%d;", *at);
    default:
        if (is_noncharacter || (uint8_t)*at < ' ' || markup_read_escape(at, end) >= 0)
            return to + sprintf(to, "_x%04X_", is_noncharacter ? 0xfffe + (at[2] & 1) : *at);
        *to = *at;
        return to + 1;
    }
}

static char *put_escaped(char *to, struct text text)
{
    for (const char *from = text.data, *end = from + text.size; from < end;) {
        short_lane next = short_lane_load(from);
        short_lane special = ((next & (signed char)0xe0) == 0) | (next == '&') | (next == '<') |
                             (next == '>') | (next == '_') | (next == (signed char)0xef);
        size_t plain = (size_t)__builtin_ctzll(short_lane_bits(special) | 1 << sizeof next);
        plain = MIN(plain, (size_t)(end - from));
        memcpy(to, from, sizeof next);
        from += plain;
        to = plain < sizeof next && from < end ? put_special(to + plain, &from, end) : to + plain;
    }
    return to;
}

static bool write_text(struct buffer *out, struct text text, bool is_name)
{
    if (!fits_cell(text))
        return false;
    char *to = buffer_reserve(out, text.size * LONGEST_ESCAPE + MARKUP_BYTES);
    if (!to)
        return true;
    to = is_name ? PUT(to, "<c s=\"1\" t=\"inlineStr\"><is>") : PUT(to, "<c t=\"inlineStr\"><is>");
    bool has_outer_space =
        text.size && (is_space(*text.data) || is_space(text.data[text.size - 1]));
    to = has_outer_space ? PUT(to, "<t xml:space=\"preserve\">") : PUT(to, "<t>");
    buffer_commit(out, PUT(put_escaped(to, text), "</t></is></c>"));
    return true;
}

bool cell_write_name(struct buffer *out, struct text name)
{
    return write_text(out, name, true);
}

/* A spreadsheet keeps 15 digits, and would change an exact number that has more. */
static bool is_kept_as_number(struct value number)
{
    struct exact exact;
    if (number.type == VALUE_DOUBLE)
        return isfinite(number.real);
    if (!exact_of(number, &exact))
        return false;
    exact = exact_shortest(exact);
    return exact.units < POWERS_OF_TEN[DOUBLE_SAFE_DIGITS] &&
           exact.units > -POWERS_OF_TEN[DOUBLE_SAFE_DIGITS];
}

/* Returns its style, after making it its serial number; or 0 if that would lose something. */
static char make_serial(struct value *value)
{
    int64_t day = time_day(*value) + SERIAL_OF_1970,
            seconds = value->seconds + (int64_t)SERIAL_OF_1970 * SECONDS_PER_DAY;
    uint32_t nanos = value->type == VALUE_TIME ? value->nanos : 0;
    char style = (char)(value->type == VALUE_DATE ? '2' : nanos ? '4' : '3');
    if (day < FIRST_TRUE_SERIAL || nanos % 1000000)
        return 0;
    int64_t millis = seconds * 1000 + nanos / 1000000;
    *value = style == '2' ? value_integer(day)
                          : value_double((double)millis / (1000.0 * SECONDS_PER_DAY));
    return style;
}

bool cell_write(struct buffer *out, struct value value)
{
    struct value_room room;
    char style = (char)(value_is_time(value) ? make_serial(&value) : 0);
    if (value.type != VALUE_MISSING && value.type != VALUE_BOOL &&
        !(value_is_number(value) && is_kept_as_number(value)))
        return write_text(out, value_text(value, &room), false);
    char *to = buffer_reserve(out, MARKUP_BYTES + (value.type == VALUE_WIDE ? value.size : 0));
    if (!to)
        return true;
    if (value.type == VALUE_MISSING) {
        to = PUT(to, "<c/>");
    } else if (value.type == VALUE_BOOL) {
        to = value.units ? PUT(to, "<c t=\"b\"><v>1</v></c>") : PUT(to, "<c t=\"b\"><v>0</v></c>");
    } else {
        to = style ? PUT(mempcpy(PUT(to, "<c s=\""), &style, 1), "\"><v>") : PUT(to, "<c><v>");
        to = value.type == VALUE_WIDE ? mempcpy(to, value.data, value.size)
                                      : value_format(to, value);
        to = PUT(to, "</v></c>");
    }
    buffer_commit(out, to);
    return true;
}
