#include "formats/xml/escape.h"

#include <libxml/chvalid.h>
#include <unistr.h>

enum { MOST_DIGITS = 7, STEP_BYTES = 16 };

typedef uint8_t step_bytes __attribute__((vector_size(STEP_BYTES)));
typedef uint64_t step_words __attribute__((vector_size(STEP_BYTES)));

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

/* The usual references differ in these bits of their second and fourth bytes. */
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

/* How many of the next STEP_BYTES bytes stand for themselves. */
ALWAYS_INLINE size_t count_plain(const char *at)
{
    step_bytes bytes;
    memcpy(&bytes, at, sizeof bytes);
    step_words special = (step_words)((bytes == '&') | (bytes < ' '));
    if (!(special[0] | special[1]))
        return STEP_BYTES;
    size_t is_late = !special[0];
    return is_late * 8 + (size_t)__builtin_ctzll(special[0] | (special[1] & -is_late)) / 8;
}

static char *unescape(const char *from, const char *end, char *to)
{
    for (;;) {
        size_t plain = count_plain(from);
        memcpy(to, from, STEP_BYTES);
        if (plain >= (size_t)(end - from))
            return to + (end - from);
        from += plain;
        to += plain;
        if (plain == STEP_BYTES)
            continue;
        const struct usual_reference *usual = find_usual(from);
        if (LIKELY(usual)) {
            *to++ = usual->character;
            from += usual->size;
        } else if (*from == '&') {
            uint32_t character;
            from += read_number(from, &character);
            to += u8_uctomb((uint8_t *)to, character, 4);
        } else {
            from += 1 + (from[0] == '\r' && from[1] == '\n');
            *to++ = ' ';
        }
    }
}

struct text attribute_unescape(struct text raw, struct arena *arena)
{
    for (size_t at = 0;; at += STEP_BYTES) {
        size_t plain = count_plain(raw.data + at);
        if (at + plain >= raw.size)
            return raw;
        if (plain < STEP_BYTES)
            break;
    }
    char *copy = arena_alloc(arena, raw.size + STEP_BYTES);
    return copy ? text_between(copy, unescape(raw.data, raw.data + raw.size, copy)) : raw;
}
