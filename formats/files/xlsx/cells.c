#include "formats/files/xlsx/cells.h"

#include "engine/base/utf8.h"
#include "engine/values/narrow.h"
#include "engine/values/timestamp.h"
#include "formats/files/xlsx/styles.h"

#include <math.h>

enum {
    MILLIS_PER_DAY = 1000 * SECONDS_PER_DAY,
    DAYS_FROM_1900_TO_1904 = 1462,
    FALSE_LEAP_DAY = 60
};

struct column_letters column_letters(uint32_t column)
{
    struct column_letters letters = {0};
    size_t count = 1 + (column >= 26) + (column >= 26 + 26 * 26);
    for (column++; count--; column = (column - 1) / 26)
        letters.text[count] = (char)('A' + (column - 1) % 26);
    return letters;
}

/*
 * A cell holds a double, which Excel writes with 17 digits: 1.1 as 1.1000000000000001. One that
 * 15 digits give is the decimal that was typed. Whole numbers keep every digit that they have.
 */
static bool read_number(struct text text, struct arena *arena, struct value *out)
{
    if (LIKELY(number_read_short(value_of_bytes(VALUE_TEXT, text, DIALECT_POINT), out))) {
        *out = out->scale && out->units % 10 == 0 ? number_shortest(*out) : *out;
        return true;
    }
    if (number_read(text, DIALECT_POINT, arena, out) != READ_OK)
        return false;
    if (out->type == VALUE_DECIMAL &&
        (!out->scale || llabs(out->units) < POWERS_OF_TEN[DOUBLE_SAFE_DIGITS])) {
        *out = number_shortest(*out);
        return true;
    }
    if (out->type == VALUE_WIDE && !memchr(text.data, '.', text.size))
        return true;
    double real = number_to_double(*out);
    struct short_double nearest =
        isfinite(real) && real ? double_shorten(fabs(real)) : (struct short_double){0, 0};
    int64_t units = (int64_t)nearest.digits;
    for (; nearest.exponent > 0 && units < POWERS_OF_TEN[DOUBLE_SAFE_DIGITS]; nearest.exponent--)
        units *= 10;
    bool is_decimal = isfinite(real) && units < POWERS_OF_TEN[DOUBLE_SAFE_DIGITS] &&
                      -nearest.exponent <= DECIMAL_MAX_SCALE;
    *out = is_decimal ? value_decimal(real < 0 ? -units : units, (uint32_t)-nearest.exponent)
                      : value_double(real);
    return true;
}

/* Days have fractions that no double holds, so times are rounded to the millisecond. */
static struct value read_serial(const struct sheet *sheet, struct value number,
                                enum style_kind kind)
{
    double serial = number_to_double(number);
    if (!(fabs(serial) < (kind == STYLE_DURATION ? 1e5 : 1e7)))
        return number;
    double whole = floor(serial);
    int64_t millis = (int64_t)whole * MILLIS_PER_DAY + llrint((serial - whole) * MILLIS_PER_DAY);
    if (kind == STYLE_DURATION || (millis >= 0 && millis < MILLIS_PER_DAY &&
                                   !(sheet->workbook.counts_from_1904 && kind == STYLE_DATE)))
        return value_clock(millis * 1000000);
    /* Excel counts a 29 February 1900, which never was. */
    int64_t shift = sheet->workbook.counts_from_1904 ? DAYS_FROM_1900_TO_1904
                                                     : serial > 0 && serial < FALSE_LEAP_DAY;
    millis += (shift - SERIAL_OF_1970) * MILLIS_PER_DAY;
    int64_t seconds = floor_divide(millis, 1000);
    if (!time_in_range(seconds))
        return number;
    return kind == STYLE_DATE && millis % MILLIS_PER_DAY == 0
               ? value_date(millis / MILLIS_PER_DAY)
               : value_time(seconds, (uint32_t)(millis - seconds * 1000) * 1000000);
}

static struct value fail(const struct written_cell *cell, const char *what, struct arena *arena)
{
    const char *message =
        arena_printf(arena, "the cell in column %s %s", column_letters(cell->column).text, what);
    return message ? value_of_bytes(VALUE_FAILED, text_of(message),
                                    FAILURE_IS_USUAL * cell->has_formula)
                   : value_missing();
}

int cell_read(struct sheet *sheet, const struct written_cell *cell, struct value *out,
              struct arena *arena, struct error *err)
{
    struct text text = cell->text;
    if (UNLIKELY(cell->has_formula) &&
        (!text.data || (sheet->workbook.awaits_calculation && text_is(text, "0")))) {
        *out = fail(cell,
                    "has a formula with no stored value; open the workbook in a spreadsheet, "
                    "calculate it and save it",
                    arena);
        return 0;
    }
    int is_read = false;
    if (cell->type == TYPE_NUMBER && (is_read = read_number(text, arena, out))) {
        enum style_kind kind =
            cell->style < sheet->styles.size ? sheet->styles.data[cell->style] : STYLE_NUMBER;
        *out = kind == STYLE_NUMBER ? *out : read_serial(sheet, *out, kind);
    } else if (cell->type == TYPE_SHARED) {
        is_read = shared_strings_find(sheet->strings, markup_whole_number(text), &text, arena, err);
        *out = value_of_bytes(VALUE_STRING, text, 0);
    } else if (cell->type == TYPE_TEXT) {
        is_read = utf8_valid_prefix(text) == text.size;
        *out = value_of_bytes(VALUE_STRING, markup_decode(text, cell->is_as_written, arena), 0);
    } else if (cell->type == TYPE_BOOL) {
        *out = value_bool(text_is(text, "1") || text_is(text, "true"));
        is_read = out->units || text_is(text, "0") || text_is(text, "false");
    } else if (cell->type == TYPE_DATE) {
        is_read = time_read(text, 0, out) == READ_OK || clock_read(text, out);
    }
    /* No column holds clock readings: they are text until a query reads them. */
    if (is_read && out->type == VALUE_CLOCK)
        *out = value_as_text(*out, arena);
    if (!is_read)
        *out = fail(cell, "is damaged: its value is not of its type", arena);
    return MIN(is_read, 0);
}
