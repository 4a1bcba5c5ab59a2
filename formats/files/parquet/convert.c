#include "formats/files/parquet/convert.h"

#include "engine/base/lane.h"
#include "engine/base/utf8.h"
#include "engine/values/timestamp.h"
#include "engine/vectors/bit_packing.h"
#include "formats/files/typed/logical.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Before these, Spark's two calendars may differ: 15 October 1582, and for times the year 1900. */
static const int64_t FIRST_GREGORIAN_DATE = -12219292800, FIRST_AGREED_TIME = -2208988800;

static struct value failed(const char *reason)
{
    return value_of_bytes(VALUE_FAILED, text_of(reason), 0);
}

static double half_widen(uint16_t half)
{
    int exponent = half >> 10 & 31, fraction = half & 1023;
    double size = exponent == 31 ? fraction ? NAN : INFINITY
                                 : ldexp(fraction + (exponent ? 1024 : 0), MAX(exponent, 1) - 25);
    return half >> 15 ? -size : size;
}

/* A time past the years that times have, as ISO 8601 spells it. The calendar repeats every 400. */
static struct value far_time(int64_t seconds, uint32_t nanos, bool is_date, struct arena *arena)
{
    const int64_t era = (int64_t)DAYS_PER_ERA * SECONDS_PER_DAY;
    struct value_room room;
    struct value near = value_time(seconds % era, nanos);
    struct text text = value_text(is_date ? value_date(time_day(near)) : near, &room);
    const char *far =
        arena_printf(arena, "%+05" PRId64 "%.*s", strtol(text.data, NULL, 10) + seconds / era * 400,
                     (int)text.size - 4, text.data + 4);
    return far ? value_of_bytes(VALUE_STRING, text_of(far), DIALECT_POINT) : value_missing();
}

static struct value time_of(int64_t seconds, int64_t ticks, uint32_t scale, struct arena *arena)
{
    int64_t per_second = POWERS_OF_TEN[scale], rest = ticks % per_second;
    uint32_t nanos = (uint32_t)((rest < 0 ? rest + per_second : rest) * POWERS_OF_TEN[9 - scale]);
    seconds += floor_divide(ticks, per_second);
    return time_in_range(seconds) ? value_time(seconds, nanos)
                                  : far_time(seconds, nanos, false, arena);
}

/* Nanoseconds of the day, and then its Julian number. Spark lets its microseconds wrap around. */
static struct value time_of_int96(const char *bytes, struct arena *arena)
{
    int64_t nanos = (int64_t)load_u64(bytes), micros;
    int64_t seconds =
        ((int64_t)(int32_t)load_u32(bytes + 8) - JULIAN_DAY_OF_1970) * SECONDS_PER_DAY;
    if (__builtin_mul_overflow(seconds, 1000000, &micros))
        return time_of(0, (int64_t)((uint64_t)micros + (uint64_t)(nanos / 1000)), 6, arena);
    return time_of(seconds, nanos, 9, arena);
}

static struct value of_bytes(const struct conversion *conversion, struct text bytes,
                             struct arena *arena)
{
    const struct node *leaf = conversion->leaf;
    if (bytes.size > LIMIT_RECORD_BYTES)
        return failed("a value past the limit of 64 MiB");
    if (leaf->type.kind == SCALAR_STRING)
        return utf8_valid_prefix(bytes) == bytes.size
                   ? value_of_bytes(VALUE_STRING, bytes, conversion->dialect)
                   : failed("text that is not UTF-8");
    return leaf->physical == PHYSICAL_INT96 ? time_of_int96(bytes.data, arena)
           : leaf->is_half_float            ? value_double(half_widen(load_u16(bytes.data)))
                                            : logical_of_bytes(&leaf->type, bytes, arena);
}

static struct value of_word(const struct node *leaf, int64_t word, struct arena *arena)
{
    union scalar scalar = {.number = word};
    if (leaf->physical == PHYSICAL_FLOAT)
        return value_double(float_widen(scalar.narrow));
    if (leaf->physical == PHYSICAL_BOOLEAN)
        return value_bool(word & 1);
    if (leaf->is_unsigned)
        return exact_value(
            (struct exact){leaf->physical == PHYSICAL_INT32 ? (uint32_t)word : (uint64_t)word, 0},
            arena);
    if (leaf->type.logical == LOGICAL_TIMESTAMP)
        return time_of(0, word, leaf->type.scale, arena);
    if (leaf->type.logical == LOGICAL_DATE && !time_in_range((int128)word * SECONDS_PER_DAY))
        return far_time(word * SECONDS_PER_DAY, 0, true, arena);
    if (leaf->type.logical != LOGICAL_DECIMAL)
        return logical_of_long(&leaf->type, word, arena);
    char bytes[sizeof word];
    store_u64(bytes, __builtin_bswap64((uint64_t)word));
    return logical_of_bytes(&leaf->type, (struct text){bytes, sizeof bytes}, arena);
}

static struct value value_at(const struct conversion *conversion, struct stored_values values,
                             size_t row, struct arena *arena)
{
    struct value value =
        values.sizes
            ? of_bytes(conversion, (struct text){values.texts[row], values.sizes[row]}, arena)
            : of_word(conversion->leaf, values.words[row], arena);
    if (conversion->has_old_calendar && value_is_time(value) &&
        value.seconds < (value.type == VALUE_DATE ? FIRST_GREGORIAN_DATE : FIRST_AGREED_TIME))
        return failed("an early date in Spark's old calendar; write the file again with Spark's "
                      "rebase mode CORRECTED");
    return value;
}

static enum value_type type_of(const struct node *leaf)
{
    static const uint8_t logicals[] = {
        [LOGICAL_DECIMAL] = VALUE_DECIMAL, [LOGICAL_DATE] = VALUE_DATE,
        [LOGICAL_CLOCK] = VALUE_STRING,    [LOGICAL_TIMESTAMP] = VALUE_TIME,
        [LOGICAL_UUID] = VALUE_STRING,     [LOGICAL_DURATION] = VALUE_NESTED};
    static const uint8_t kinds[] = {VALUE_BOOL,   VALUE_DECIMAL, VALUE_DECIMAL, VALUE_DOUBLE,
                                    VALUE_DOUBLE, VALUE_STRING,  VALUE_BYTES,   VALUE_BYTES};
    return leaf->physical == PHYSICAL_INT96 ? VALUE_TIME
           : leaf->is_half_float            ? VALUE_DOUBLE
           : leaf->type.logical             ? logicals[leaf->type.logical]
                                            : kinds[leaf->type.kind];
}

/* The functions that take a whole array are false if some value needs a closer look. */
KERNEL bool are_short_and_ascii(struct stored_values values, size_t count)
{
    const short_lane places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    short_lane high = {0};
    for (size_t row = 0; row < count; row++) {
        const char *at = values.texts[row];
        size_t size = values.sizes[row];
        if (UNLIKELY(size > LIMIT_RECORD_BYTES))
            return false;
        for (; size > sizeof high; size -= sizeof high, at += sizeof high)
            high |= short_lane_load(at);
        high |= short_lane_load(at) & (places < (signed char)size);
    }
    return !short_lane_bits(high < 0);
}

static bool are_valid_text(struct stored_values values, size_t count)
{
    if (are_short_and_ascii(values, count))
        return true;
    for (size_t row = 0; row < count; row++)
        if (values.sizes[row] > LIMIT_RECORD_BYTES ||
            utf8_valid_prefix((struct text){values.texts[row], values.sizes[row]}) <
                values.sizes[row])
            return false;
    return true;
}

static bool take_short_decimals(struct stored_values values, size_t count, int64_t *out)
{
    for (size_t row = 0; row < count; row++) {
        uint32_t size = values.sizes[row], extra = size - MIN(size, 8);
        const char *bytes = values.texts[row];
        int64_t units = (int64_t)__builtin_bswap64(load_u64(bytes + extra));
        out[row] = size ? units >> (64 - 8 * (size - extra)) : 0;
        if (extra &&
            (extra > 8 || load_prefix(bytes, extra) != load_prefix(&(int64_t){units >> 63}, extra)))
            return false;
    }
    return true;
}

KERNEL void multiply(const int64_t *restrict numbers, size_t count, int64_t factor,
                     int64_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = numbers[i] * factor;
}

/* Returns all the fractions, or'ed together. */
ALWAYS_INLINE uint32_t divide_ticks(const int64_t *restrict ticks, size_t count, int64_t per_second,
                                    int64_t *restrict seconds, uint32_t *restrict nanos)
{
    uint32_t any = 0;
    for (size_t i = 0; i < count; i++) {
        seconds[i] = floor_divide(ticks[i], per_second);
        any |= nanos[i] =
            (uint32_t)((uint64_t)ticks[i] - (uint64_t)seconds[i] * (uint64_t)per_second) *
            (uint32_t)(1000000000 / per_second);
    }
    return any;
}

static bool take_times(const struct conversion *conversion, const int64_t *words, uint32_t count,
                       struct vector *out)
{
    uint32_t scale = conversion->leaf->type.scale,
             *nanos = out->type == VALUE_TIME ? vector_need_sizes(out) : NULL;
    if (out->type == VALUE_DATE)
        multiply(words, count, SECONDS_PER_DAY, out->units);
    else if (!nanos)
        return false;
    else if (!(scale == 3   ? divide_ticks(words, count, 1000, out->units, nanos)
               : scale == 6 ? divide_ticks(words, count, 1000000, out->units, nanos)
                            : divide_ticks(words, count, 1000000000, out->units, nanos)))
        out->nanos = NULL;
    struct int_range range = int_range_of(out->units, NULL, count);
    return time_in_range(range.least) && time_in_range(range.greatest) &&
           !(conversion->has_old_calendar && range.least < FIRST_AGREED_TIME);
}

static bool take_all(const struct conversion *conversion, struct stored_values values,
                     uint32_t count, struct vector *out)
{
    const struct node *leaf = conversion->leaf;
    bool is_decimal = out->type == VALUE_DECIMAL && leaf->type.scale <= DECIMAL_MAX_SCALE;
    if (values.sizes && is_decimal)
        return take_short_decimals(values, count, out->units);
    if (!values.sizes && vector_is_time(out))
        return take_times(conversion, values.words, count, out);
    bool is_as_stored =
        values.sizes ? leaf->type.kind == SCALAR_STRING && are_valid_text(values, count)
        : is_decimal ? !leaf->is_unsigned || int_range_of(values.words, NULL, count).least >= 0
                     : leaf->physical == PHYSICAL_DOUBLE;
    out->data = is_as_stored ? values.words : out->data;
    out->sizes = is_as_stored ? values.sizes : out->sizes;
    return is_as_stored;
}

const struct vector *leaf_convert(const struct conversion *conversion, struct stored_values values,
                                  const uint8_t *flags, uint32_t count, struct arena *arena)
{
    const struct node *leaf = conversion->leaf;
    struct vector *out = vector_new(type_of(leaf), count, arena);
    if (!out || (flags && !vector_need_flags(out)))
        return &VECTOR_MISSING;
    if (flags)
        memcpy(out->flags, flags, count);
    out->scale = out->type == VALUE_DECIMAL ? MIN(leaf->type.scale, DECIMAL_MAX_SCALE) : 0;
    if (out->type == VALUE_STRING || out->type == VALUE_NESTED)
        out->dialect = (uint16_t)(leaf->type.logical ? DIALECT_POINT : conversion->dialect);
    if (take_all(conversion, values, count, out))
        return out;
    for (uint32_t row = 0; row < count; row++) {
        struct value value =
            flags && flags[row] ? value_missing() : value_at(conversion, values, row, arena);
        if (UNLIKELY(value.type == VALUE_FAILED))
            value = failed(arena_printf(arena, "column \"%s\" holds %s",
                                        excerpt_of(conversion->name).text, value.data)
                               ?: "");
        vector_set(out, row, value);
    }
    return arena->failed ? &VECTOR_MISSING : out;
}
