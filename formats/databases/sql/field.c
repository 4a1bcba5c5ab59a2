#include "formats/databases/sql/field.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/values/binary.h"
#include "engine/values/nested.h"
#include "engine/values/number.h"
#include "engine/values/timestamp.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

static struct value failure(const char *message)
{
    return value_of_bytes(VALUE_FAILED, text_of(message), 0);
}

static struct value read_exact(struct value digits, struct arena *arena)
{
    struct value number;
    digits.dialect = DIALECT_POINT;
    if (LIKELY(number_read_short(digits, &number)) ||
        number_read(value_bytes(digits), DIALECT_POINT, arena, &number) == READ_OK)
        return number;
    /* NaN and the infinities. */
    return value_double(strtod(digits.data, NULL));
}

/* The shortest decimal that is this float, as its writer most likely gave it. */
static double shorten_single(double real)
{
    for (int digits = FLT_DIG; digits < FLT_DECIMAL_DIG; digits++) {
        char text[32];
        snprintf(text, sizeof text, "%.*g", digits, real);
        if (strtof(text, NULL) == (float)real)
            return strtod(text, NULL);
    }
    return real;
}

/* Nested values are written out as they are held, so they lose the space between their parts. */
struct value sql_json_read(struct value json, struct arena *arena)
{
    if (nested_open(json, &(struct nested_cursor){0}) != NESTED_VALID)
        return json;
    return value_of_bytes(VALUE_NESTED, nested_compact(utf8_trim(value_bytes(json)), arena),
                          json.dialect | NESTED_TYPED);
}

struct value sql_field_read(const struct sql_reading *reading, enum sql_kind kind,
                            struct text field)
{
    if (!field.data)
        return value_missing();
    if (UNLIKELY(field.size > LIMIT_RECORD_BYTES))
        return failure(TOO_LONG_RECORD);
    if (kind == SQL_BYTES && reading->has_raw_bytes)
        return binary_value(field, reading->arena);
    struct value time,
        copy = value_copy(value_of_bytes(VALUE_STRING, field, reading->dialect), reading->arena);
    if (UNLIKELY(copy.type == VALUE_MISSING))
        return copy;
    switch (kind) {
    case SQL_BOOL:
        return value_bool(*copy.data == 't');
    case SQL_INTEGER:
    case SQL_DECIMAL:
        return read_exact(copy, reading->arena);
    case SQL_DOUBLE:
        return value_double(strtod(copy.data, NULL));
    case SQL_SINGLE:
        return value_double(shorten_single(strtod(copy.data, NULL)));
    case SQL_DATE:
    case SQL_TIME:
        return time_read(value_bytes(copy), 0, &time) == READ_OK ? time : copy;
    case SQL_BYTES:
        return value_of_bytes(VALUE_BYTES, value_bytes(copy), 0);
    default:
        if (utf8_valid_prefix(value_bytes(copy)) < copy.size)
            return failure("the text is not UTF-8");
        return kind == SQL_JSON ? sql_json_read(copy, reading->arena) : copy;
    }
}
