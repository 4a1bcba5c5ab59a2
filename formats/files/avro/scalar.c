#include "formats/files/avro/scalar.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/values/binary.h"
#include "engine/values/narrow.h"
#include "engine/values/timestamp.h"
#include "formats/files/avro/logical.h"
#include "formats/files/avro/wire.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>
#include <unistr.h>

static bool is_word(struct text text, const char *word)
{
    return text.size == strlen(word) && !strncasecmp(text.data, word, text.size);
}

/* Text as whatever else it spells. Here 007 is a number, since the schema asks for one. */
static struct value read_text(struct value value, struct arena *arena)
{
    struct value read = value_narrow(value, arena);
    if (!value_is_text(read) ||
        text_read(value_bytes(value), value.dialect, arena, &read) == READ_OK)
        return read;
    struct text text = utf8_trim(value_bytes(value));
    if (is_word(text, "true") || is_word(text, "false"))
        return value_bool(text.size == 4);
    if (is_word(text, "Infinity") || is_word(text, "-Infinity"))
        return value_double(*text.data == '-' ? -INFINITY : INFINITY);
    return is_word(text, "NaN") ? value_double(NAN) : value;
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

static bool ticks_of_time(const struct avro_node *node, struct value time, int128 *out)
{
    uint32_t nanos_per_tick = (uint32_t)POWERS_OF_TEN[9 - node->scale];
    *out = (int128)time.seconds * POWERS_OF_TEN[node->scale] + time.nanos / nanos_per_tick;
    return time.nanos % nanos_per_tick == 0;
}

static bool ticks_of_clock(const struct avro_node *node, struct value clock, struct arena *arena,
                           int128 *out)
{
    if (!value_is_text(clock) || clock.size > VALUE_FORMAT_BYTES)
        return false;
    const char *whole = arena_printf(arena, "1970-01-01T%.*s", (int)clock.size, clock.data);
    struct value time;
    return whole && time_read(text_of(whole), 0, &time) == READ_OK && time_day(time) == 0 &&
           ticks_of_time(node, time, out);
}

static bool whole_number(const struct avro_node *node, struct value value, enum avro_effort effort,
                         struct arena *arena, int128 *out)
{
    switch (effort == AS_DEFAULT ? LOGICAL_NONE : node->logical) {
    case LOGICAL_DATE:
        *out = time_day(value);
        return value_is_time(value) && !value.nanos && value.seconds % SECONDS_PER_DAY == 0;
    case LOGICAL_TIMESTAMP:
        return value_is_time(value) && ticks_of_time(node, value, out);
    case LOGICAL_CLOCK:
        return effort >= CONVERTED && ticks_of_clock(node, value, arena, out);
    default:
        return (effort >= CONVERTED || (value.type == VALUE_DECIMAL && !value.scale)) &&
               units_at_scale(value, 0, out);
    }
}

static bool put_integer(const struct avro_node *node, struct value value, enum avro_effort effort,
                        struct buffer *out, struct arena *arena)
{
    int128 number;
    if (!whole_number(node, value, effort, arena, &number) ||
        number != (node->kind == AVRO_INT32 ? (int32_t)number : (int64_t)number))
        return false;
    wire_append_long(out, (int64_t)number);
    return true;
}

/* A fraction may be rounded, as the type implies; a whole number, which may be an id, may not. */
static bool put_real(const struct avro_node *node, struct value number, enum avro_effort effort,
                     struct buffer *out)
{
    if (!value_is_number(number))
        return false;
    double real = number_to_double(number);
    float narrow = (float)real;
    bool is_float = node->kind == AVRO_FLOAT;
    if (is_float ? isinf(narrow) != isinf(real) : isinf(real) && number.type != VALUE_DOUBLE)
        return false;
    bool is_whole = number.type == VALUE_WIDE ? !memchr(number.data, '.', number.size)
                                              : number.type == VALUE_DECIMAL && !number.scale;
    if ((effort == AS_IT_IS || effort == CONVERTED || is_whole) &&
        (!number_survives_as_double(number) ||
         (is_float && !isnan(real) && avro_float_widen(narrow) != real)))
        return false;
    buffer_append(out, is_float ? (void *)&narrow : &real, is_float ? sizeof narrow : sizeof real);
    return true;
}

/* Room for `size` raw bytes, after their size unless the type fixes it. NULL if they do not fit. */
static char *begin_binary(const struct avro_node *node, size_t size, struct buffer *out)
{
    if (node->kind == AVRO_FIXED && size != node->size)
        return NULL;
    char *to = buffer_reserve(out, VARINT_MAX_BYTES + size);
    if (to && node->kind != AVRO_FIXED)
        to = wire_put_long(to, (int64_t)size);
    if (to)
        buffer_commit(out, to + size);
    return to;
}

static bool put_units(const struct avro_node *node, int128 units, struct buffer *out)
{
    size_t needed = 1;
    for (int128 rest = units < 0 ? ~units : units; rest >> 7; rest >>= 8)
        needed++;
    size_t size = node->kind == AVRO_FIXED ? node->size : needed;
    char *to = needed <= size ? begin_binary(node, size, out) : NULL;
    for (; to && size; units >>= 8)
        to[--size] = (char)units;
    return to != NULL;
}

static bool put_decimal(const struct avro_node *node, struct value number, struct buffer *out)
{
    int128 units, limit = power_of_ten(MIN(node->precision, LIMIT_DIGITS));
    return units_at_scale(number, node->scale, &units) && units < limit && units > -limit &&
           put_units(node, units, out);
}

static bool put_big_decimal(const struct avro_node *node, struct value number, struct buffer *out)
{
    SCOPED_BUFFER inner = {0};
    int128 units;
    uint32_t scale = number.type == VALUE_DECIMAL ? number.scale : 0;
    for (; !units_at_scale(number, scale, &units); scale++)
        if (scale == LIMIT_DIGITS)
            return false;
    put_units(node, units, &inner);
    wire_append_long(&inner, scale);
    out->failed |= inner.failed;
    wire_append_bytes(out, buffer_text(&inner));
    return true;
}

static bool put_uuid(const struct avro_node *node, struct value value, struct buffer *out)
{
    static const char pattern[] = "00000000-0000-0000-0000-000000000000";
    char raw[16], *to = raw;
    if (!value_is_text(value) || value.size != strlen(pattern))
        return false;
    for (uint32_t at = 0; at < value.size; at++)
        if (pattern[at] == '-' ? value.data[at] != '-' : !isxdigit((uint8_t)value.data[at]))
            return false;
    for (uint32_t at = 0; to < raw + sizeof raw; at += 2) {
        at += pattern[at] == '-';
        *to++ = binary_byte(value.data + at);
    }
    if (node->kind == AVRO_FIXED)
        buffer_append(out, raw, sizeof raw);
    else
        wire_append_bytes(out, value_bytes(value));
    return true;
}

static bool spells_bytes(struct value text)
{
    for (uint32_t at = 2; at < text.size; at++)
        if (!isxdigit((uint8_t)text.data[at]))
            return false;
    return text.size >= 2 && text.size % 2 == 0 && !memcmp(text.data, "\\x", 2);
}

/* A default spells each byte as the character of that number. */
static bool put_default_bytes(const struct avro_node *node, struct text text, struct buffer *out)
{
    char *to = begin_binary(node, utf8_length(text), out);
    for (size_t at = 0; to && at < text.size;) {
        ucs4_t character;
        at += (size_t)u8_mbtouc(&character, (const uint8_t *)text.data + at, text.size - at);
        if (character > UINT8_MAX)
            return false;
        *to++ = (char)character;
    }
    return to != NULL;
}

static bool put_binary(const struct avro_node *node, struct value value, enum avro_effort effort,
                       struct buffer *out)
{
    bool is_text = effort != AS_IT_IS && value_is_text(value);
    if (is_text && effort == AS_DEFAULT)
        return put_default_bytes(node, value_bytes(value), out);
    bool is_hex = value.type == VALUE_BYTES || (is_text && spells_bytes(value));
    char *to = is_hex || is_text ? begin_binary(node, is_hex ? binary_size(value) : value.size, out)
                                 : NULL;
    if (to && is_hex)
        binary_put_raw(to, value);
    else if (to)
        memcpy(to, value.data, value.size);
    return to != NULL;
}

static bool put_text(const struct avro_types *types, const struct avro_node *node, struct text text,
                     struct buffer *out)
{
    if (node->kind == AVRO_STRING) {
        wire_append_bytes(out, text);
        return true;
    }
    for (uint32_t place = 0; place < node->count; place++) {
        if (text_equal(text, avro_member_name(types, node, place))) {
            wire_append_long(out, place);
            return true;
        }
    }
    return false;
}

static bool put_boolean(struct value value, enum avro_effort effort, struct buffer *out)
{
    bool is_bit = effort >= CONVERTED && value.type == VALUE_DECIMAL && !value.scale &&
                  (uint64_t)value.units <= 1;
    buffer_append_byte(out, (char)value.units);
    return value.type == VALUE_BOOL || is_bit;
}

static bool put_number(const struct avro_node *node, struct value value, enum avro_effort effort,
                       struct buffer *out, struct arena *arena)
{
    if (effort != AS_IT_IS && value_is_text(value))
        value = read_text(value, arena);
    switch (node->kind) {
    case AVRO_BOOLEAN:
        return put_boolean(value, effort, out);
    case AVRO_INT32:
    case AVRO_INT64:
        return put_integer(node, value, effort, out, arena);
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        return put_real(node, value, effort, out);
    default:
        return node->logical == LOGICAL_DECIMAL ? put_decimal(node, value, out)
                                                : put_big_decimal(node, value, out);
    }
}

bool avro_put_scalar(const struct avro_types *types, const struct avro_node *node,
                     struct value value, enum avro_effort effort, struct buffer *out,
                     struct arena *arena)
{
    struct value_room room;
    enum avro_logical logical = effort == AS_DEFAULT ? LOGICAL_NONE : node->logical;
    if (value.type == VALUE_MISSING || node->kind == AVRO_NULL)
        return value.type == VALUE_MISSING && node->kind == AVRO_NULL;
    if (logical == LOGICAL_UUID)
        return put_uuid(node, value, out);
    if (node->kind == AVRO_STRING || node->kind == AVRO_ENUM)
        return (effort >= CONVERTED || value_is_text(value)) &&
               put_text(types, node, value_text(value, &room), out);
    if ((node->kind == AVRO_BYTES || node->kind == AVRO_FIXED) && logical != LOGICAL_DECIMAL &&
        logical != LOGICAL_BIG_DECIMAL)
        return put_binary(node, value, effort, out);
    return put_number(node, value, effort, out, arena);
}
