#include "formats/files/typed/logical.h"

#include "engine/base/bigint.h"
#include "engine/values/binary.h"
#include "engine/values/number.h"
#include "engine/values/timestamp.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* 400 bytes hold 964 digits, and fit a bigint. */
enum { MOST_DECIMAL_BYTES = 400, FLOAT_SAFE_DIGITS = 6, FLOAT_DIGITS = 9 };

double float_widen(float real)
{
    double size = fabs((double)real);
    if (!isfinite(real) || size == 0)
        return real;
    if (size >= 1e-8 && size < 1e6) {
        /* Here a whole number over a power of ten is rounded once, as reading its digits is. */
        int places = 0;
        while (size * (double)POWERS_OF_TEN[places] < 1e5)
            places++;
        for (int more = 0; more <= FLOAT_DIGITS - FLOAT_SAFE_DIGITS; more++) {
            double power = (double)POWERS_OF_TEN[places + more], near = rint(real * power) / power;
            if ((float)near == real)
                return near;
        }
    }
    if (size < 0x1p53 && real == rintf(real))
        return real;
    for (int digits = isnormal(real) ? FLOAT_SAFE_DIGITS : 1; digits <= FLOAT_DIGITS; digits++) {
        char printed[32];
        snprintf(printed, sizeof printed, "%.*e", digits - 1, real);
        double near = strtod(printed, NULL);
        if ((float)near == real)
            return near;
    }
    return real;
}

static struct value failed(const char *reason)
{
    return value_of_bytes(VALUE_FAILED, text_of(reason), 0);
}

static struct value made(enum value_type type, const char *string)
{
    return string ? value_of_bytes(type, text_of(string), DIALECT_POINT) : value_missing();
}

struct value logical_of_long(const struct scalar_type *type, int64_t number, struct arena *arena)
{
    const char *const far = "a time outside the years 0 to 9999";
    if (type->logical == LOGICAL_DATE)
        return time_in_range((int128)number * SECONDS_PER_DAY) ? value_date(number) : failed(far);
    int64_t per_second = POWERS_OF_TEN[type->scale], seconds = floor_divide(number, per_second);
    int64_t part = number % per_second + (number % per_second < 0 ? per_second : 0);
    struct value time = value_time(seconds, (uint32_t)(part * POWERS_OF_TEN[9 - type->scale]));
    if (type->logical == LOGICAL_TIMESTAMP)
        return time_in_range(seconds) ? time : failed(far);
    if (seconds < 0 || seconds >= SECONDS_PER_DAY)
        return failed("a time of day outside 00:00 to 24:00");
    struct value_room room;
    struct text whole = value_text(time, &room);
    struct text clock = text_between(whole.data + sizeof "1970-01-01", whole.data + whole.size - 1);
    return value_copy(value_of_bytes(VALUE_STRING, clock, DIALECT_POINT), arena);
}

static struct value wide_decimal(struct text bytes, uint32_t scale, struct arena *arena)
{
    if (bytes.size > MOST_DECIMAL_BYTES || scale > MOST_DECIMAL_DIGITS)
        return failed("a decimal past the limit of 400 bytes or of 1,000 places");
    struct bigint number, byte;
    bigint_set(&number, 0);
    for (size_t at = 0; at < bytes.size; at++) {
        bigint_scale(&number, 256);
        bigint_set(&byte, at ? (uint8_t)bytes.data[at] : (int8_t)bytes.data[at]);
        bigint_add(&number, &byte);
    }
    char room[MOST_DECIMAL_DIGITS + 4], *end = room + sizeof room, *to = end;
    bool negative = number.negative && number.size;
    for (uint32_t place = 0; number.size || place <= scale; place++) {
        if (place == scale && scale)
            *--to = '.';
        *--to = (char)('0' + bigint_divide(&number, 10));
    }
    if (negative)
        *--to = '-';
    return value_copy(value_of_bytes(VALUE_WIDE, text_between(to, end), 0), arena);
}

/* The bytes are a two's complement number, high byte first. */
static struct value decimal(struct text bytes, uint32_t scale, struct arena *arena)
{
    while (bytes.size > sizeof(int128) && (int8_t)bytes.data[0] == (int8_t)bytes.data[1] >> 7)
        bytes = (struct text){bytes.data + 1, bytes.size - 1};
    if (bytes.size > sizeof(int128))
        return wide_decimal(bytes, scale, arena);
    uint128 units = bytes.size && (int8_t)bytes.data[0] < 0 ? ~(uint128)0 : 0;
    for (size_t at = 0; at < bytes.size; at++)
        units = units << 8 | (uint8_t)bytes.data[at];
    struct exact number = {(int128)units, scale};
    return exact_fits(number) ? exact_value(number, arena) : wide_decimal(bytes, scale, arena);
}

static struct value uuid(struct text bytes, struct arena *arena)
{
    static const size_t groups[] = {4, 2, 2, 2, 6};
    char room[40], *to = room;
    for (size_t i = 0; i < COUNT_OF(groups); bytes.data += groups[i++]) {
        to = binary_put_hex(to, (struct text){bytes.data, groups[i]});
        *to++ = '-';
    }
    return made(VALUE_STRING, arena_copy(arena, text_between(room, to - 1)));
}

struct value logical_of_bytes(const struct scalar_type *type, struct text bytes,
                              struct arena *arena)
{
    switch (type->logical) {
    case LOGICAL_DECIMAL:
        return decimal(bytes, type->scale, arena);
    case LOGICAL_UUID:
        return uuid(bytes, arena);
    case LOGICAL_DURATION:
        return made(VALUE_NESTED,
                    arena_printf(arena, "{\"months\":%u,\"days\":%u,\"milliseconds\":%u}",
                                 load_u32(bytes.data), load_u32(bytes.data + 4),
                                 load_u32(bytes.data + 8)));
    default:
        return binary_value(bytes, arena);
    }
}
