#include "engine/vectors/deferred.h"

#include "engine/values/digits.h"
#include "engine/values/timestamp.h"
#include "engine/vectors/read.h"

#define ZEROS EACH_BYTE('0')

enum { DIGITS = 16, SLOT_BYTES = VALUE_FORMAT_BYTES };

const struct vector *vector_deferred(const struct deferred *deferred, uint32_t count,
                                     struct arena *arena)
{
    const struct vector *source = deferred->source;
    const uint16_t *codes = deferred->codes;
    size_t row_bytes = sizeof(char *) + sizeof(uint32_t) + (codes ? 0 : SLOT_BYTES);
    struct {
        struct vector vector;
        struct deferred deferred;
    } *both = arena_alloc(arena, sizeof *both + (count + 1) * row_bytes);
    if (!both)
        return &VECTOR_MISSING;
    struct vector *out = &both->vector;
    both->deferred = *deferred;
    both->deferred.room = (char *)(both + 1);
    *out = (struct vector){.type = codes ? source->type : deferred->type,
                           .dialect = codes ? source->dialect : deferred->dialect,
                           .flags = codes ? NULL : source->flags,
                           .cells = codes ? NULL : source->cells,
                           .deferred = &both->deferred,
                           .room = count,
                           .arena = arena};
    if (!codes) {
        out->bare_among = ',';
        *(vector_is_time(source) ? &out->as_times : &out->as_numbers) = source;
        return out;
    }
    out->bare_among = source->bare_among;
    if (deferred->entry_count < count) {
        out->dictionary = source;
        out->codes = codes;
        out->entry_count = deferred->entry_count;
    }
    uint8_t *flags = source->flags ? vector_need_flags(out) : NULL;
    for (uint32_t row = 0; flags && row < count; row++)
        flags[row] = source->flags[codes[row]];
    for (uint32_t row = 0; flags && source->cells && row < count; row++)
        if (flags[row] == ROW_ODD)
            vector_set_cell(out, row, source->cells[codes[row]]);
    return arena->failed ? &VECTOR_MISSING : out;
}

const struct vector *deferred_gather(const struct deferred *deferred, const uint16_t *rows,
                                     uint32_t count, struct arena *arena)
{
    struct deferred some = *deferred;
    uint16_t *codes = deferred->codes ? arena_alloc(arena, count * sizeof *codes) : NULL;
    for (uint32_t i = 0; codes && i < count; i++)
        codes[i] = deferred->codes[rows[i]];
    some.codes = codes;
    if (!deferred->codes)
        some.source = vector_gather(deferred->source, rows, count, arena);
    return arena->failed ? &VECTOR_MISSING : vector_deferred(&some, count, arena);
}

/* The same as digits_spread(), but each byte is a digit's value and not its character. */
ALWAYS_INLINE uint64_t spread_digits(uint64_t number)
{
    return digits_spread((uint32_t)number) ^ ZEROS;
}

/* Returns all their bits, or'ed together. */
KERNEL uint64_t take_magnitudes(const int64_t *restrict units, size_t count, uint64_t *restrict out)
{
    uint64_t all = 0;
    for (size_t i = 0; i < count; i++)
        all |= out[i] = units[i] < 0 ? -(uint64_t)units[i] : (uint64_t)units[i];
    return all;
}

/* Cuts numbers below 2^49 before their last eight digits. The quotient may be guessed one short. */
KERNEL void cut_numbers(uint64_t *restrict lowers, size_t count, uint64_t *restrict uppers)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t upper = (lowers[i] >> 18) * 2882303761 >> 40, rest = lowers[i] - upper * 100000000;
        uppers[i] = upper + (rest >= 100000000);
        lowers[i] = rest >= 100000000 ? rest - 100000000 : rest;
    }
}

KERNEL void spread_all(uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = spread_digits(numbers[i]);
}

/* Writes each number's digits, from the first that is not 0 or else from the last `least`. */
ALWAYS_INLINE uint32_t put_digits(char *to, uint64_t upper, uint64_t lower, uint32_t least,
                                  uint128 *all)
{
    uint128 digits = (uint128)lower << 64 | upper;
    uint32_t zeros = upper ? (uint32_t)__builtin_ctzll(upper) / 8
                           : 8 + (uint32_t)__builtin_ctzll(lower | (uint64_t)1 << 56) / 8;
    zeros = MIN(zeros, DIGITS - least);
    *all = digits | (uint128)ZEROS << 64 | ZEROS;
    digits = *all >> 8 * zeros;
    memcpy(to, &digits, sizeof digits);
    return DIGITS - zeros;
}

static bool spell_decimals(const struct vector *numbers, uint32_t count, char *to,
                           const char **texts, uint32_t *sizes)
{
    const uint32_t scale = numbers->scale, *places = numbers->places;
    const int64_t *units = numbers->units;
    _Alignas(64) uint64_t lowers[BATCH_ROWS], uppers[BATCH_ROWS];
    uint64_t bits =
        numbers->type == VALUE_DECIMAL ? take_magnitudes(units, count, lowers) : UINT64_MAX;
    bool are_long = bits >= 100000000;
    if (bits >> 49 || scale >= DIGITS)
        return false;
    if (are_long) {
        cut_numbers(lowers, count, uppers);
        spread_all(uppers, count);
    }
    spread_all(lowers, count);
    for (size_t row = 0; row < count; row++) {
        bool is_negative = units[row] < 0;
        uint128 all;
        char *begin = to;
        *to = '-';
        to += is_negative;
        to += put_digits(to, are_long ? uppers[row] : 0, lowers[row], scale + 1, &all) - scale;
        if (scale) {
            uint32_t own = places ? places[row] : scale;
            all >>= 8 * (DIGITS - scale);
            *to = '.';
            memcpy(to + 1, &all, sizeof all);
            to += own + (own > 0);
        }
        texts[row] = begin;
        sizes[row] = (uint32_t)(to - begin);
    }
    return true;
}

static char *put_clock(char *to, uint32_t second, uint32_t nanos, struct time_spelling spelling)
{
    uint64_t digits =
        spread_digits(second / 3600 * 1000000 + second / 60 % 60 * 1000 + second % 60);
    *to++ = spelling.before_clock;
    to = store_u64(to, digits + load_u64("00:00:00"));
    if (spelling.fraction_digits) {
        *to = '.';
        *store_u64(to + 1, spread_digits(nanos / 10) + ZEROS) = (char)('0' + nanos % 10);
        to += 1 + spelling.fraction_digits;
    }
    *to = 'Z';
    return to + spelling.has_zone;
}

/* "YYYY-MM-" and "DD". Days are first counted from the year -400, so that 32 bits divide them. */
KERNEL void make_dates(const int64_t *restrict seconds, size_t count, uint64_t *restrict starts,
                       uint32_t *restrict days_of_month, uint32_t *restrict clocks)
{
    enum { DAYS_BEFORE_1970 = 865565 };
    for (size_t i = 0; i < count; i++) {
        uint64_t since = (uint64_t)seconds[i] + (uint64_t)DAYS_BEFORE_1970 * SECONDS_PER_DAY;
        uint32_t days = (uint32_t)(since >> 7) / (SECONDS_PER_DAY >> 7);
        struct civil_date date = date_of_day(days - DAYS_BEFORE_1970);
        starts[i] = (uint32_t)date.year * 10000 + (uint32_t)date.month * 10;
        days_of_month[i] = (uint32_t)date.day / 10 | (uint32_t)date.day % 10 << 8;
        clocks[i] = (uint32_t)since - days * SECONDS_PER_DAY;
    }
}

static void spell_times(const struct deferred *deferred, uint32_t count, char *to,
                        const char **texts, uint32_t *sizes)
{
    const struct vector *times = deferred->source;
    _Alignas(64) uint64_t starts[BATCH_ROWS];
    _Alignas(64) uint32_t days[BATCH_ROWS], clocks[BATCH_ROWS];
    make_dates(times->units, count, starts, days, clocks);
    spread_all(starts, count);
    for (uint32_t row = 0; row < count; row++) {
        texts[row] = to;
        to = store_u32(store_u64(to, starts[row] + load_u64("0000-00-")), days[row] + 0x3030) - 2;
        if (times->type == VALUE_TIME)
            to = put_clock(to, clocks[row], times->nanos ? times->nanos[row] : 0,
                           deferred->time_spelling);
        sizes[row] = (uint32_t)(to - texts[row]);
    }
}

static void spell_each(const struct vector *numbers, uint32_t count, char *to, const char **texts,
                       uint32_t *sizes)
{
    for (uint32_t row = 0; row < count; row++, to += SLOT_BYTES) {
        struct value_room room;
        struct text text = vector_flag(numbers, row) ? (struct text){NO_TEXT, 0}
                                                     : value_text(vector_cell(numbers, row), &room);
        texts[row] = memcpy(to, text.data, text.size);
        sizes[row] = (uint32_t)text.size;
    }
}

void vector_spell_deferred(const struct vector *vector)
{
    const struct deferred *deferred = vector->deferred;
    const struct vector *source = deferred->source;
    uint32_t count = vector->room, even_count = count + count % 2;
    const char **texts = (void *)deferred->room;
    uint32_t *sizes = (void *)(texts + count);
    char *room = (char *)(sizes + even_count);
    if (deferred->codes) {
        for (uint32_t row = 0; row < count; row++) {
            texts[row] = source->texts[deferred->codes[row]];
            sizes[row] = source->sizes[deferred->codes[row]];
        }
    } else if (vector_is_time(source)) {
        spell_times(deferred, count, room, texts, sizes);
    } else if (!spell_decimals(source, count, room, texts, sizes)) {
        spell_each(source, count, room, texts, sizes);
    }
    for (uint32_t row = 0; vector->flags && row < count; row++)
        sizes[row] = vector->flags[row] ? 0 : sizes[row];
    ((struct vector *)vector)->texts = texts;
    ((struct vector *)vector)->sizes = sizes;
}

struct time_spelling time_spelling_of(struct text text)
{
    if (text.size < TIME_BYTES)
        return (struct time_spelling){0};
    bool has_zone = text.data[text.size - 1] == 'Z';
    size_t fraction = MAX(text.size - has_zone, TIME_BYTES + 1) - (TIME_BYTES + 1);
    return (struct time_spelling){text.data[DATE_BYTES], (uint8_t)MIN(fraction, 9), has_zone};
}
