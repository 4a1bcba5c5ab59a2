#include "formats/files/xml/escape.h"

#include "engine/base/lane.h"

#include <libxml/chvalid.h>
#include <unistr.h>

enum { MOST_DIGITS = 7, STEP_BYTES = SLACK_BYTES };

static size_t read_number(const char *at, uint32_t *character)
{
    bool is_hex = at[2] == 'x';
    const char *first = at + 2 + is_hex, *digit = first;
    uint32_t number = 0;
    for (; digit < first + MOST_DIGITS; digit++) {
        uint32_t letter = (uint32_t)((*digit | 0x20) - 'a');
        if (is_digit(*digit))
            number = number * (is_hex ? 16 : 10) + (uint32_t)(*digit - '0');
        else if (is_hex && letter < 6)
            number = number * 16 + 10 + letter;
        else
            break;
    }
    *character = number;
    return *digit == ';' && xmlIsCharQ(number) ? (size_t)(digit + 1 - at) : 0;
}

/* The usual references differ in the sum of their second and fourth bytes. */
#define PLACE(second, fourth) (((second) + (fourth)) & 31)
#define USUAL(second, fourth, spelling, meaning)                                                   \
    [PLACE(second, fourth)] = {spelling, (1ULL << 8 * (sizeof(spelling) - 1)) - 1,                 \
                               sizeof(spelling) - 1, meaning}

static const struct usual_reference {
    char spelling[8];
    uint64_t mask;
    uint8_t size;
    char character;
} USUAL_REFERENCES[32] = {
    USUAL('l', ';', "&lt;", '<'),   USUAL('g', ';', "&gt;", '>'),    USUAL('a', 'p', "&amp;", '&'),
    USUAL('q', 'o', "&quot;", '"'), USUAL('a', 'o', "&apos;", '\''), USUAL('#', 'A', "&#xA;", '\n'),
};

/* Looks up rather than branches, since the next reference is hard to predict. */
ALWAYS_INLINE const struct usual_reference *find_usual(const char *at)
{
    const struct usual_reference *usual = &USUAL_REFERENCES[PLACE(at[1], at[3])];
    return usual->size && (load_u64(at) & usual->mask) == load_u64(usual->spelling) ? usual : NULL;
}

size_t reference_read(const char *at, uint32_t *character)
{
    const struct usual_reference *usual = find_usual(at);
    if (!usual)
        return at[1] == '#' ? read_number(at, character) : 0;
    *character = (uint32_t)usual->character;
    return usual->size;
}

/* A bit for each of the first `size` bytes, up to a word's worth, that does not stand for itself.
 */
ALWAYS_INLINE uint64_t find_special(const char *at, size_t size, size_t lanes)
{
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < lanes; i++) {
        short_lane bytes = short_lane_load(at + i * sizeof bytes);
        bits |= short_lane_bits((bytes == '&') | ((bytes & (signed char)0xe0) == 0))
                << i * sizeof bytes;
    }
    return size < STEP_BYTES ? bits & ((1ULL << size) - 1) : bits;
}

/* Finds a step's references all at once, so that reading one need not wait for the one before. */
static char *unescape(const char *from, const char *end, char *to)
{
    while (from < end) {
        const char *step = from, *step_end = MIN(step + STEP_BYTES, end);
        for (uint64_t bits = find_special(step, (size_t)(end - step), 4); bits; bits &= bits - 1) {
            const char *at = step + __builtin_ctzll(bits);
            memcpy(to, from, STEP_BYTES);
            to += at - from;
            const struct usual_reference *usual = find_usual(at);
            if (LIKELY(usual)) {
                *to++ = usual->character;
                from = at + usual->size;
            } else if (*at == '&') {
                uint32_t character;
                from = at + read_number(at, &character);
                to += u8_uctomb((uint8_t *)to, character, 4);
            } else {
                *to = ' ';
                to += at[0] != '\r' || at[1] != '\n';
                from = at + 1;
            }
        }
        memcpy(to, from, STEP_BYTES);
        size_t rest = (size_t)MAX(step_end - from, 0);
        to += rest;
        from += rest;
    }
    return to;
}

static bool is_plain(struct text raw)
{
    if (LIKELY(raw.size <= 2 * sizeof(short_lane)))
        return !find_special(raw.data, raw.size, 2);
    for (size_t at = 0; at < raw.size; at += STEP_BYTES)
        if (find_special(raw.data + at, raw.size - at, 4))
            return false;
    return true;
}

void attributes_unescape(struct value *values, uint32_t count, struct arena *arena)
{
    for (struct value *value = values; value < values + count; value++) {
        if (!(value->dialect & DIALECT_RAW))
            continue;
        value->dialect &= ~DIALECT_RAW;
        char *copy = is_plain(value_bytes(*value)) ? NULL : arena_alloc(arena, value->size);
        if (copy) {
            value->size = (uint32_t)(unescape(value->data, value->data + value->size, copy) - copy);
            value->data = copy;
        }
    }
}
