#include "engine/vectors/read.h"

#include "engine/values/timestamp.h"
#include "engine/vectors/deferred.h"

#define ONES 0x0101010101010101U

enum { MOST_NUMBER_BYTES = 24 };

/* Numbers that are read eight bytes at a time. `marks` is all ones once the mark has passed. */
struct digits {
    uint64_t words[BATCH_ROWS], marks[BATCH_ROWS], faults[BATCH_ROWS], signs[BATCH_ROWS];
};

KERNEL uint32_t find_longest(const uint32_t *sizes, size_t count)
{
    uint32_t longest = 0;
    for (size_t i = 0; i < count; i++)
        longest = MAX(longest, sizes[i]);
    return longest;
}

/* Texts are followed by slack, so this may read past a short one. */
static void load_words(const char *const *texts, size_t offset, size_t count, uint64_t *words)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint64_t word = load_u64(texts[i] + offset);
        __asm__("" : "+r"(word)); /* or the compiler packs them into a vector, slowly */
        words[i] = word;
    }
}

ALWAYS_INLINE uint64_t non_digits(uint64_t offsets)
{
    return ((offsets + ONES * 0x76) | offsets) >> 7 & ONES;
}

struct word_reading {
    uint64_t value, mark, places, fault;
};

/* Up to eight digits, each less '0', of which one may be the mark. */
ALWAYS_INLINE struct word_reading read_word(uint64_t offsets, uint64_t size, uint64_t mark)
{
    /* Right-aligned, so that the missing places are leading zeros. */
    uint64_t digits = offsets << (32 - 4 * size) << (32 - 4 * size);
    uint64_t other = non_digits(digits), byte = (other << 8) - other;
    uint64_t marked = other ? UINT64_MAX : 0, after = -(other << 8);
    uint64_t fault = ((digits ^ mark) & byte) | (other & (other - 1));
    digits = other ? (digits << 8 & ~after) | (digits & after) : digits;
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
    return (struct word_reading){(uint32_t)(digits * 10000 + (digits >> 32)), marked,
                                 (after & ONES) * ONES >> 56, fault};
}

KERNEL void read_first_words(struct digits *restrict state, const uint32_t *restrict sizes,
                             uint64_t mark, size_t count, uint64_t *restrict units,
                             uint32_t *restrict places)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t offsets = state->words[i] ^ ONES * '0', size = sizes[i];
        uint64_t sign = (offsets & 0xff) == ('-' ^ '0') ? UINT64_MAX : 0;
        uint64_t start = offsets >> (sign & 8), length = size + sign;
        struct word_reading read = read_word(offsets & ~(sign & 0xff), MIN(size, 8), mark);
        bool starts_oddly = (length - 1 >= MOST_NUMBER_BYTES - 1) | ((start & 0xff) > 9) |
                            (((start & 0xffff) <= 0x0900) & ((start & 0xff) == 0) & (length > 1));
        units[i] = read.value;
        places[i] = (uint32_t)read.places;
        state->marks[i] = read.mark;
        state->signs[i] = sign;
        state->faults[i] = read.fault | (starts_oddly ? 1 : 0);
    }
}

KERNEL void read_next_words(struct digits *restrict state, const uint32_t *restrict sizes,
                            uint64_t offset, uint64_t mark, size_t count, uint64_t *restrict units,
                            uint32_t *restrict places)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t size = sizes[i];
        size = MIN(MAX(size, offset) - offset, 8);
        struct word_reading read = read_word(state->words[i] ^ ONES * '0', size, mark);
        uint64_t length = size + read.mark;
        uint64_t power = (uint64_t)(length & 1 ? 10U : 1U) * (length & 2 ? 100U : 1U) *
                         (length & 4 ? 10000U : 1U) * (length & 8 ? 100000000U : 1U);
        bool is_long = (double)(int64_t)units[i] * (double)(int64_t)power > 9e18;
        state->faults[i] |= read.fault | (read.mark & state->marks[i]) | (is_long ? 1 : 0);
        places[i] += (uint32_t)(read.places + (size & state->marks[i]));
        state->marks[i] |= read.mark;
        units[i] = units[i] * power + read.value;
    }
}

/* Returns whether any row is at fault. Those become 0. */
KERNEL bool finish_numbers(struct digits *restrict state, size_t count, uint64_t *restrict units,
                           uint32_t *restrict places)
{
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t own = places[i];
        bool is_odd = (state->faults[i] != 0) | (own > DECIMAL_MAX_SCALE) |
                      ((state->marks[i] != 0) & (own == 0));
        uint64_t fault = is_odd ? UINT64_MAX : 0;
        units[i] = ((units[i] ^ state->signs[i]) - state->signs[i]) & ~fault;
        places[i] = (uint32_t)(own & ~fault);
        state->faults[i] = fault;
        any |= fault;
    }
    return any;
}

static void keep_faulty(struct vector *out, const struct vector *text, const uint64_t *faults,
                        uint32_t count)
{
    for (uint32_t row = 0; row < count; row++)
        if (faults[row])
            vector_set_irregular(out, row, vector_cell(text, row));
}

static const struct vector *read_numbers(const struct vector *text, uint32_t count,
                                         struct arena *arena)
{
    struct vector *out = vector_new(VALUE_DECIMAL, count, arena);
    if (!out || !(out->places = arena_alloc(arena, count * sizeof *out->places)))
        return &VECTOR_MISSING;
    /* An open mark is one that no byte of a number can be. */
    uint64_t mark = text->dialect & DIALECT_COMMA   ? ONES * (',' ^ '0')
                    : text->dialect & DIALECT_POINT ? ONES * ('.' ^ '0')
                                                    : 0;
    _Alignas(64) struct digits state;
    uint32_t longest = MIN(find_longest(text->sizes, count), MOST_NUMBER_BYTES);
    load_words(text->texts, 0, count, state.words);
    read_first_words(&state, text->sizes, mark, count, out->data, out->places);
    for (uint32_t offset = 8; offset < longest; offset += 8) {
        load_words(text->texts, offset, count, state.words);
        read_next_words(&state, text->sizes, offset, mark, count, out->data, out->places);
    }
    if (finish_numbers(&state, count, out->data, out->places))
        keep_faulty(out, text, state.faults, count);
    vector_align(out, count);
    out->is_constant = text->is_constant;
    return arena->failed ? &VECTOR_MISSING : out;
}

/* Not 0 unless the word is like the pattern, in which a 0 stands for any digit. */
ALWAYS_INLINE uint64_t mismatch(uint64_t offsets, uint64_t signs)
{
    return (offsets & signs) | non_digits(offsets);
}

ALWAYS_INLINE uint32_t two_digits(uint64_t offsets, int at)
{
    return (uint32_t)(offsets >> 8 * at & 0xff) * 10 + (uint32_t)(offsets >> (8 * at + 8) & 0xff);
}

/* From "YYYY-MM-" and "DD". */
KERNEL void read_dates(const uint64_t *restrict starts, const uint64_t *restrict ends, size_t count,
                       int64_t *restrict seconds, uint64_t *restrict faults)
{
    const uint64_t pattern = load_u64("0000-00-");
    for (size_t i = 0; i < count; i++) {
        uint64_t start = starts[i] ^ pattern, end = (ends[i] ^ ONES * '0') & 0xffff;
        uint32_t century = two_digits(start, 0), within = two_digits(start, 2);
        uint32_t month = two_digits(start, 5), day = two_digits(end, 0);
        uint32_t is_leap = !((within ? within : century) & 3);
        uint32_t length = 28 + (0x3bbeeccU >> (2 * month & 31) & 3) + (month == 2 ? is_leap : 0);
        faults[i] = mismatch(start, 0xff0000ff00000000) | non_digits(end) |
                    (((month - 1 >= 12) | (day - 1 >= length)) ? 1 : 0);
        /* From 1 March of the year -400, so that leap days come last. */
        uint32_t year = century * 100 + within + 400 - (month <= 2);
        uint32_t centuries = year * 5243 >> 19, since_march = month <= 2 ? month + 9 : month - 3;
        uint32_t days = year * 365 + year / 4 - centuries + centuries / 4 +
                        ((979 * since_march + 15) >> 5) + day;
        seconds[i] = (int64_t)(int32_t)(days - 865566) * SECONDS_PER_DAY;
    }
}

/* From "DDThh:mm" and ":ss". */
KERNEL void add_clocks(const uint64_t *restrict starts, const uint64_t *restrict ends, size_t count,
                       int64_t *restrict seconds, uint64_t *restrict faults)
{
    const uint64_t pattern = load_u64("00T00:00");
    for (size_t i = 0; i < count; i++) {
        uint64_t start = starts[i] ^ pattern, end = (ends[i] ^ 0x30303a) & 0xffffff;
        start = (start & 0xff0000) == (' ' ^ 'T') << 16 ? start & ~(uint64_t)0xff0000 : start;
        uint32_t hour = two_digits(start, 3), minute = two_digits(start, 6),
                 second = two_digits(end, 1);
        faults[i] |= mismatch(start, 0xff0000ff0000) | mismatch(end, 0xff) |
                     (((hour > 23) | (minute > 59) | (second > 59)) ? 1 : 0);
        seconds[i] += hour * 3600 + minute * 60 + second;
    }
}

/* `tails` has the eight bytes from the seconds' colon on. Only a Z may follow the seconds. */
KERNEL uint64_t check_sizes(const uint32_t *restrict sizes, const uint64_t *restrict tails,
                            uint32_t size, size_t count, uint64_t *restrict faults)
{
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t zone = (size == TIME_BYTES) & ((tails[i] >> 24 & 0xff) == 'Z');
        faults[i] = faults[i] ? 2 : sizes[i] - size > zone;
        any |= faults[i];
    }
    return any;
}

/* Takes a Z, +hh or +hh:mm off the end of what follows the seconds. Returns it in seconds. */
static int take_offset(struct text *rest)
{
    const char *end = rest->data + rest->size;
    size_t size = rest->size >= 6 && end[-3] == ':' ? 6 : 3;
    if (end[-1] == 'Z' || rest->size < size) {
        rest->size -= end[-1] == 'Z';
        return 0;
    }
    char sign = *(end - size);
    uint64_t offsets = load_prefix(end - size + 1, size - 1) ^ load_prefix("00:00\0\0", size - 1);
    uint32_t hours = two_digits(offsets, 0), minutes = two_digits(offsets, 3);
    if ((sign != '+' && sign != '-') || non_digits(offsets) || hours > 23 || minutes > 59)
        return 0;
    rest->size -= size;
    return (sign == '-' ? -1 : 1) * (int)(hours * 3600 + minutes * 60);
}

/* A point and up to nine digits. */
static bool read_fraction(struct text text, uint32_t *nanos)
{
    size_t digits = text.size - 1;
    if (digits - 1 >= 9 || *text.data != '.')
        return false;
    const char *at = text.data + 1;
    struct word_reading read =
        read_word(load_prefix(at, digits) ^ load_prefix("00000000", digits), 8, 0);
    *nanos = (uint32_t)read.value * 10 + (digits == 9 ? (uint32_t)(at[8] - '0') : 0);
    return !read.mark && (digits < 9 || is_digit(at[8]));
}

static bool read_after_seconds(struct text text, struct vector *out, uint32_t row)
{
    if (text.size <= TIME_BYTES)
        return false;
    struct text rest = {text.data + TIME_BYTES, text.size - TIME_BYTES};
    out->units[row] -= take_offset(&rest);
    return time_in_range(out->units[row]) &&
           (!rest.size ||
            ((out->nanos || vector_need_sizes(out)) && read_fraction(rest, &out->nanos[row])));
}

static uint32_t first_regular(const struct vector *text, uint32_t count)
{
    uint32_t row = 0;
    while (row + 1 < count && (vector_flag(text, row) || !text->sizes[row] ||
                               (row < 16 && !is_digit(text->texts[row][text->sizes[row] > 1]) &&
                                !is_digit(text->texts[row][0]))))
        row++;
    return row;
}

static const struct vector *read_times(const struct vector *text, uint32_t count,
                                       struct arena *arena)
{
    bool has_clock = text->sizes[first_regular(text, count)] > DATE_BYTES;
    struct vector *out = vector_new(has_clock ? VALUE_TIME : VALUE_DATE, count, arena);
    if (!out)
        return &VECTOR_MISSING;
    _Alignas(64) uint64_t outer[BATCH_ROWS], middle[BATCH_ROWS], faults[BATCH_ROWS];
    load_words(text->texts, 0, count, outer);
    load_words(text->texts, 8, count, middle);
    read_dates(outer, middle, count, out->units, faults);
    if (has_clock) {
        load_words(text->texts, 16, count, outer);
        add_clocks(middle, outer, count, out->units, faults);
    }
    if (check_sizes(text->sizes, outer, has_clock ? TIME_BYTES : DATE_BYTES, count, faults)) {
        for (uint32_t row = 0; has_clock && row < count; row++)
            if (faults[row] == 1)
                faults[row] = !read_after_seconds(vector_text(text, row), out, row);
        keep_faulty(out, text, faults, count);
    }
    out->is_constant = text->is_constant;
    return arena->failed ? &VECTOR_MISSING : out;
}

typedef const struct vector *reader(const struct vector *text, uint32_t count, struct arena *arena);

/* A reading of all of a vector's rows lasts as long as the vector, and is noted in it. */
static const struct vector *read_once(reader *read, const struct vector *const *known,
                                      const struct vector *text, uint32_t count,
                                      struct arena *arena)
{
    if (!vector_is_text(text) || !count)
        return text;
    if (count != text->room)
        return read(vector_spell(text), count, arena);
    if (!*known)
        *(const struct vector **)known = read(vector_spell(text), count, text->arena);
    arena->failed |= text->arena->failed;
    return *known;
}

const struct vector *vector_read_numbers(const struct vector *text, uint32_t count,
                                         struct arena *arena)
{
    return read_once(read_numbers, &text->as_numbers, text, count, arena);
}

const struct vector *vector_read_times(const struct vector *text, uint32_t count,
                                       struct arena *arena)
{
    return read_once(read_times, &text->as_times, text, count, arena);
}

const struct vector *vector_read_measures(const struct vector *text, uint32_t count,
                                          struct arena *arena)
{
    if (!vector_is_text(text) || !count || text->dialect & DIALECT_PLAIN)
        return text;
    const struct deferred *deferred = text->deferred;
    if (deferred && !deferred->codes)
        return deferred->source;
    /* Its first rows would do as well, but these need no spelling. */
    const struct vector *sample = deferred ? deferred->source : text;
    struct text first =
        vector_text(sample, first_regular(sample, deferred ? deferred->entry_count : count));
    if (first.size >= DATE_BYTES && first.data[4] == '-' && first.data[7] == '-')
        return vector_read_times(text, count, arena);
    size_t others = 0;
    for (size_t at = first.size && *first.data == '-'; at < MIN(first.size, MOST_NUMBER_BYTES);
         at++)
        others += !is_digit(first.data[at]) + is_letter(first.data[at]);
    bool is_number = text->dialect & DIALECT_MEASURES || (first.size && others < 2);
    return is_number ? vector_read_numbers(text, count, arena) : text;
}
