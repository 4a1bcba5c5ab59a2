#include "formats/databases/sql/convert.h"

#include "engine/base/utf8.h"
#include "engine/values/binary.h"
#include "engine/values/number.h"
#include "engine/values/timestamp.h"
#include "formats/files/typed/scalar.h"

#include <math.h>
#include <stdio.h>

/* Each conversion changes the value in place, and returns NULL or what is wrong with it. */

static bool is_word(struct value value, const char *word)
{
    struct text text = utf8_trim(value_bytes(value));
    return text.size == strlen(word) && !strncasecmp(text.data, word, text.size);
}

static const char *misread(struct value *value, enum reading reading, const char *otherwise)
{
    if (reading == READ_MARKER)
        *value = value_missing();
    return reading == READ_MARKER  ? NULL
           : reading == READ_OTHER ? otherwise
                                   : reading_advice(reading);
}

static const char *to_bool(struct value *value)
{
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"};
    const char *problem = "which is neither true nor false";
    if (value->type == VALUE_DECIMAL && !value->scale && (uint64_t)value->units <= 1)
        *value = value_bool(value->units);
    for (size_t i = 0; value_is_text(*value) && i < COUNT_OF(words); i++)
        if (is_word(*value, words[i]))
            *value = value_bool(i % 2);
    if (value_is_text(*value) && text_is_marker(value_bytes(*value)))
        return misread(value, READ_MARKER, problem);
    return value->type == VALUE_BOOL ? NULL : problem;
}

static const char *to_number(struct value *value, struct arena *arena)
{
    const char *problem = "which is not a number";
    if (value->type == VALUE_BOOL)
        *value = value_integer(value->units);
    if (!value_is_text(*value))
        return value_is_number(*value) ? NULL : problem;
    struct value number;
    enum reading reading = LIKELY(number_read_short(*value, &number))
                               ? READ_OK
                               : number_read(value_bytes(*value), value->dialect, arena, &number);
    if (reading == READ_OK)
        *value = number;
    else if (is_word(*value, "true") || is_word(*value, "false"))
        *value = value_integer(is_word(*value, "true"));
    else if (is_word(*value, "Infinity") || is_word(*value, "-Infinity"))
        *value = value_double(is_word(*value, "Infinity") ? INFINITY : -INFINITY);
    else
        return misread(value, reading, problem);
    return NULL;
}

/* The decimal that a finite double prints as. */
static struct value spell_out(double real, struct arena *arena)
{
    if (real == 0)
        return value_integer(0);
    enum { ROOM = 400 }; /* no double has more places */
    struct short_double number = double_shorten(fabs(real));
    char *text = arena_alloc(arena, ROOM);
    if (!text)
        return value_missing();
    int places = MAX(-number.exponent, 0), zeros = MAX(number.exponent, 0);
    int size = snprintf(text, ROOM, "%s%0*llu", real < 0 ? "-" : "", places + 1,
                        (unsigned long long)number.digits);
    memset(text + size, '0', (size_t)zeros);
    memmove(text + size - places + 1, text + size - places, (size_t)places);
    if (places)
        text[size++ - places] = '.';
    struct value exact = value_missing();
    number_read((struct text){text, (size_t)(size + zeros)}, DIALECT_POINT, arena, &exact);
    return exact;
}

static uint32_t places_of(struct value exact)
{
    if (exact.type == VALUE_DECIMAL)
        return exact.scale;
    const char *point = memchr(exact.data, '.', exact.size);
    return point ? (uint32_t)(exact.data + exact.size - point - 1) : 0;
}

static bool fits_scale(struct value exact, int scale)
{
    if (scale >= 0 || places_of(exact))
        return (int64_t)places_of(exact) <= scale;
    struct value_room room;
    struct text digits = value_text(exact, &room);
    for (; scale < 0 && digits.size; scale++)
        if (digits.data[--digits.size] != '0')
            return false;
    return true;
}

static const char *to_exact(struct value *value, int scale, struct arena *arena)
{
    const char *problem = to_number(value, arena);
    if (!problem && value->type == VALUE_DOUBLE && isfinite(value->real))
        *value = spell_out(value->real, arena);
    if (problem || value->type == VALUE_MISSING || value->type == VALUE_DOUBLE ||
        scale == SQL_ANY_SCALE || LIKELY(fits_scale(*value, scale)))
        return problem;
    *value = number_shortest(*value);
    return fits_scale(*value, scale) ? NULL
           : scale > 0 ? "which has more decimal places than the column keeps; round() it"
           : scale     ? "which has finer digits than the column keeps; round() it"
                       : "which is not a whole number; round() it";
}

static const char *to_integer(struct value *value, struct arena *arena)
{
    const char *problem = to_exact(value, 0, arena);
    struct exact exact;
    if (UNLIKELY(value->type == VALUE_WIDE) && !problem && exact_of(*value, &exact) &&
        exact.units >= INT64_MIN && exact.units <= INT64_MAX)
        *value = value_integer((int64_t)exact.units);
    return !problem && value->type == VALUE_DOUBLE ? "which is not a whole number" : problem;
}

static const char *to_double(struct value *value, int scale, struct arena *arena)
{
    const char *problem =
        scale == SQL_ANY_SCALE ? to_number(value, arena) : to_exact(value, scale, arena);
    if (!problem && value->type != VALUE_MISSING)
        *value = value_double(number_to_double(*value));
    return problem;
}

static const char *to_time(struct value *value, const struct sql_column *column)
{
    const char *problem = "which is not a date or a time";
    if (value_is_text(*value)) {
        struct value time;
        enum reading reading = time_read(value_bytes(*value), value->dialect, &time);
        if (reading != READ_OK)
            return text_is(value_bytes(*value), "infinity") ||
                           text_is(value_bytes(*value), "-infinity")
                       ? NULL
                       : misread(value, text_is_marker(value_bytes(*value)) ? READ_MARKER : reading,
                                 problem);
        *value = time;
    }
    if (!value_is_time(*value))
        return problem;
    uint32_t nanos = value->type == VALUE_TIME ? value->nanos : 0;
    if (column->kind == SQL_DATE) {
        bool is_midnight = !nanos && value->seconds % SECONDS_PER_DAY == 0;
        *value = value_date(time_day(*value));
        return is_midnight ? NULL : "which has a time of day; date() takes that off";
    }
    *value = value_time(value->seconds, nanos);
    return nanos && column->scale != SQL_ANY_SCALE && nanos % POWERS_OF_TEN[9 - column->scale]
               ? "which is finer than the column keeps; trunc() it"
               : NULL;
}

/* In a file with no types, bytes are written as they print. */
static void to_bytes(struct value *value, struct arena *arena)
{
    struct value_room room;
    if (value->type == VALUE_TEXT && text_spells_bytes(value_bytes(*value)))
        *value = value_of_bytes(VALUE_BYTES, value_bytes(*value), 0);
    else if (value->type != VALUE_BYTES)
        *value = binary_value(value_text(*value, &room), arena);
}

/* The text "true" would come back as 1. */
static void to_any(struct value *value, struct arena *arena)
{
    struct value narrow = value_narrow(*value, arena);
    if (narrow.type != VALUE_BOOL)
        *value = narrow;
}

/* Servers drop any spaces that do not fit, and say nothing. */
const char *sql_check_length(const struct sql_column *column, struct value value,
                             struct arena *arena)
{
    return column->length && value_has_bytes(value) && value.size > column->length &&
                   utf8_length(value_bytes(value)) > column->length
               ? "which is too long"
               : NULL;
}

static const char *convert(const struct sql_column *column, struct value *value,
                           struct arena *arena)
{
    switch (column->kind) {
    case SQL_BOOL:
        return to_bool(value);
    case SQL_INTEGER:
        return to_integer(value, arena);
    case SQL_DECIMAL:
        return to_exact(value, column->scale, arena);
    case SQL_DOUBLE:
    case SQL_SINGLE:
        return to_double(value, column->scale, arena);
    case SQL_DATE:
    case SQL_TIME:
        return to_time(value, column);
    case SQL_BYTES:
        to_bytes(value, arena);
        return NULL;
    case SQL_ANY:
        to_any(value, arena);
        return NULL;
    default:
        return sql_check_length(column, *value, arena);
    }
}

int sql_refuse(const struct sql_column *column, struct value value, const char *reason,
               struct error *err)
{
    struct value_room room;
    return error_set(err, EINVAL, "column \"%s\" (%s) cannot take \"%s\", %s",
                     excerpt_of(text_of(column->name)).text, column->type,
                     excerpt_of(value_text(value, &room)).text, reason);
}

int sql_convert(const struct sql_column *column, const struct value *values, uint32_t count,
                struct value *out, struct arena *arena, struct error *err)
{
    for (uint32_t row = 0; row < count; row++) {
        out[row] = values[row];
        const char *problem =
            out[row].type == VALUE_MISSING ? NULL : convert(column, &out[row], arena);
        if (UNLIKELY(column->check) && !problem && out[row].type != VALUE_MISSING)
            problem = column->check(column, out[row], arena);
        if (UNLIKELY(arena->failed))
            return error_no_memory(err);
        if (UNLIKELY(problem))
            return sql_refuse(column, values[row], problem, err);
        if (UNLIKELY(column->is_key && out[row].type == VALUE_MISSING))
            return error_set(err, EINVAL, "the key column \"%s\" is missing in a row",
                             excerpt_of(text_of(column->name)).text);
        if (UNLIKELY(column->fills_missing && out[row].type == VALUE_MISSING))
            return error_set(err, EINVAL,
                             "column \"%s\" (%s) cannot be null, and is missing in a row; give it "
                             "a value, or drop: it to get its default",
                             excerpt_of(text_of(column->name)).text, column->type);
    }
    return 0;
}

static void append_raw_bytes(struct buffer *part, struct value bytes)
{
    /* The raw bytes are first put past the room that their encoding takes. */
    size_t room = value_encoded_bound(bytes) + SLACK_BYTES;
    char *to = buffer_reserve(part, room + binary_size(bytes) + SLACK_BYTES);
    if (!to)
        return;
    struct text raw = text_between(to + room, binary_put_raw(to + room, bytes));
    buffer_commit(part, value_encode(to, value_of_bytes(VALUE_BYTES, raw, 0)));
}

struct text sql_time_text(struct value time, struct value_room *room)
{
    char *end = time_format(room->bytes, time);
    room->bytes[sizeof "0000-00-00" - 1] = ' ';
    return text_between(room->bytes, end - 1);
}

void sql_append_bound(struct buffer *part, const struct sql_column *column, struct value value)
{
    struct value_room room;
    bool is_printed = column->kind == SQL_TEXT || column->kind == SQL_JSON;
    if (value.type == VALUE_BYTES && !is_printed) {
        append_raw_bytes(part, value);
        return;
    }
    if (value.type == VALUE_BOOL && !is_printed)
        value = value_integer(value.units);
    if (value.type == VALUE_MISSING ||
        (!is_printed &&
         (value.type == VALUE_DOUBLE || (value.type == VALUE_DECIMAL && !value.scale)))) {
        value_append(part, value);
        return;
    }
    struct text text = value.type == VALUE_TIME && !is_printed ? sql_time_text(value, &room)
                                                               : value_text(value, &room);
    value_append(part, value_of_bytes(VALUE_STRING, text, 0));
}
