#include "formats/files/typed/scalar.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/values/binary.h"
#include "engine/values/narrow.h"
#include "engine/values/reader.h"
#include "engine/values/timestamp.h"
#include "formats/files/typed/logical.h"

#include <ctype.h>
#include <math.h>

struct value scalar_read_text(struct value value, struct arena *arena)
{
    struct value read = value_narrow(value, arena);
    if (!value_is_text(read) ||
        text_read(value_bytes(value), value.dialect, arena, &read) == READ_OK)
        return read;
    struct text text = utf8_trim(value_bytes(value));
    bool truth;
    return text_read_truth(text, &truth) ? value_bool(truth)
           : text_is_word(text, "nan")   ? value_double(NAN)
                                         : value;
}

/* The number as units at this scale, if it has no more places than that. */
static bool units_at_scale(struct value number, uint32_t scale, int128 *out)
{
    struct exact exact = {0};
    if (number.type == VALUE_DOUBLE && isfinite(number.real) && number.real != 0) {
        struct short_double digits = double_shorten(fabs(number.real));
        exact = (struct exact){number.real < 0 ? -(int128)digits.digits : digits.digits,
                               (uint32_t)MAX(0, -digits.exponent)};
        scale += (uint32_t)MAX(0, digits.exponent);
    } else if (number.type == VALUE_DOUBLE ? number.real != 0 : !exact_of(number, &exact)) {
        return false;
    }
    for (; exact.scale > scale && exact.units % 10 == 0; exact.scale--)
        exact.units /= 10;
    if (exact.scale > scale || (exact.scale < scale && !exact_rescale(&exact, scale)))
        return false;
    *out = exact.units;
    return true;
}

static bool decimal_units(const struct scalar_type *type, struct value number, int128 *out)
{
    int128 limit = power_of_ten(MIN(type->precision, LIMIT_DIGITS));
    return units_at_scale(number, type->scale, out) && -limit < *out && *out < limit;
}

static bool ticks_of_time(const struct scalar_type *type, struct value time, int128 *out)
{
    uint32_t nanos_per_tick = (uint32_t)POWERS_OF_TEN[9 - type->scale];
    *out = (int128)time.seconds * POWERS_OF_TEN[type->scale] + time.nanos / nanos_per_tick;
    return time.nanos % nanos_per_tick == 0;
}

static bool ticks_of_clock(const struct scalar_type *type, struct value clock, struct arena *arena,
                           int128 *out)
{
    if (!value_is_text(clock) || clock.size > VALUE_FORMAT_BYTES)
        return false;
    const char *whole = arena_printf(arena, "1970-01-01T%.*s", (int)clock.size, clock.data);
    struct value time;
    return whole && time_read(text_of(whole), 0, &time) == READ_OK && time_day(time) == 0 &&
           ticks_of_time(type, time, out);
}

static bool whole_number(const struct scalar_type *type, struct value value, enum effort effort,
                         struct arena *arena, int128 *out)
{
    switch (type->logical) {
    case LOGICAL_DECIMAL:
        return decimal_units(type, value, out);
    case LOGICAL_DATE:
        *out = time_day(value);
        return value_is_time(value) && !value.nanos && value.seconds % SECONDS_PER_DAY == 0;
    case LOGICAL_TIMESTAMP:
        return value_is_time(value) && ticks_of_time(type, value, out);
    case LOGICAL_CLOCK:
        return effort >= CONVERTED && ticks_of_clock(type, value, arena, out);
    default:
        return (effort >= CONVERTED || (value.type == VALUE_DECIMAL && !value.scale)) &&
               units_at_scale(value, 0, out);
    }
}

static bool to_integer(const struct scalar_type *type, struct value value, enum effort effort,
                       struct arena *arena, int64_t *out)
{
    int128 number = 0;
    bool is_whole = whole_number(type, value, effort, arena, &number);
    *out = type->kind == SCALAR_INT32 ? (int32_t)number : (int64_t)number;
    return is_whole && number == *out;
}

/* A fraction may be rounded, as the type implies; a whole number, which may be an id, may not. */
static bool to_real(const struct scalar_type *type, struct value number, enum effort effort,
                    union scalar *out)
{
    if (!value_is_number(number))
        return false;
    double real = out->real = number_to_double(number);
    float narrow = (float)real;
    bool is_float = type->kind == SCALAR_FLOAT;
    if (is_float)
        out->narrow = narrow;
    if (isinf(real) ? number.type != VALUE_DOUBLE : is_float && isinf(narrow))
        return false;
    bool is_whole = number.type == VALUE_WIDE ? !memchr(number.data, '.', number.size)
                                              : number.type == VALUE_DECIMAL && !number.scale;
    return effort == AS_DEFAULT || (effort == ROUNDED && !is_whole) ||
           (number_survives_as_double(number) &&
            (!is_float || isnan(real) || float_widen(narrow) == real));
}

/* Room for `size` raw bytes. NULL if they do not fit. */
static char *make_binary(const struct scalar_type *type, size_t size, struct arena *arena,
                         struct text *out)
{
    char *room = type->kind != SCALAR_FIXED || size == type->size ? arena_alloc(arena, size) : NULL;
    *out = (struct text){room, size};
    return room;
}

static bool to_units(const struct scalar_type *type, int128 units, struct arena *arena,
                     struct text *out)
{
    size_t needed = 1;
    for (int128 rest = units < 0 ? ~units : units; rest >> 7; rest >>= 8)
        needed++;
    size_t size = type->kind == SCALAR_FIXED ? type->size : needed;
    char *to = needed <= size ? make_binary(type, size, arena, out) : NULL;
    for (; to && size; units >>= 8)
        to[--size] = (char)units;
    return to != NULL;
}

static bool to_uuid(const struct scalar_type *type, struct value value, struct arena *arena,
                    struct text *out)
{
    static const char pattern[] = "00000000-0000-0000-0000-000000000000";
    if (!value_is_text(value) || value.size != strlen(pattern))
        return false;
    for (uint32_t at = 0; at < value.size; at++)
        if (pattern[at] == '-' ? value.data[at] != '-' : !isxdigit((uint8_t)value.data[at]))
            return false;
    *out = value_bytes(value);
    char *to = type->kind == SCALAR_FIXED ? make_binary(type, type->size, arena, out) : NULL;
    for (uint32_t at = 0; to && at < value.size; at += 2) {
        at += pattern[at] == '-';
        *to++ = binary_byte(value.data + at);
    }
    return out->data != NULL;
}

bool text_spells_bytes(struct text text)
{
    for (size_t at = 2; at < text.size; at++)
        if (!isxdigit((uint8_t)text.data[at]))
            return false;
    return text.size >= 2 && text.size % 2 == 0 && !memcmp(text.data, "\\x", 2);
}

static bool to_binary(const struct scalar_type *type, struct value value, enum effort effort,
                      struct arena *arena, struct text *out)
{
    bool is_text = effort != AS_IT_IS && value_is_text(value);
    *out = value_bytes(value);
    if (value.type != VALUE_BYTES && !(is_text && text_spells_bytes(value_bytes(value))))
        return is_text && (type->kind != SCALAR_FIXED || value.size == type->size);
    char *to = make_binary(type, binary_size(value), arena, out);
    return to && binary_put_raw(to, value);
}

static bool to_number(const struct scalar_type *type, struct value value, enum effort effort,
                      struct arena *arena, union scalar *out)
{
    int128 units;
    if (effort != AS_IT_IS && value_is_text(value))
        value = scalar_read_text(value, arena);
    switch (type->kind) {
    case SCALAR_BOOLEAN:
        out->number = value.units;
        return value.type == VALUE_BOOL || (effort >= CONVERTED && value.type == VALUE_DECIMAL &&
                                            !value.scale && (uint64_t)value.units <= 1);
    case SCALAR_INT32:
    case SCALAR_INT64:
        return to_integer(type, value, effort, arena, &out->number);
    case SCALAR_FLOAT:
    case SCALAR_DOUBLE:
        return to_real(type, value, effort, out);
    default:
        return decimal_units(type, value, &units) && to_units(type, units, arena, &out->bytes);
    }
}

bool scalar_convert(const struct scalar_type *type, struct value value, enum effort effort,
                    struct arena *arena, union scalar *out)
{
    if (type->logical == LOGICAL_UUID)
        return to_uuid(type, value, arena, &out->bytes);
    if (type->kind == SCALAR_STRING) {
        out->bytes = value_bytes(value_has_bytes(value) ? value : value_as_text(value, arena));
        return (effort >= CONVERTED || value_is_text(value)) && !arena->failed;
    }
    if (type->kind >= SCALAR_BYTES && type->logical != LOGICAL_DECIMAL)
        return to_binary(type, value, effort, arena, &out->bytes);
    return to_number(type, value, effort, arena, out);
}
