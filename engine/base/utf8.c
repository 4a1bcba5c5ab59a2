#include "engine/base/utf8.h"

#include "engine/base/lane.h"

#include <stdlib.h>
#include <unicase.h>
#include <uninorm.h>
#include <unistr.h>

static const uint64_t ONES = 0x0101010101010101, HIGH_BITS = 0x8080808080808080;

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static size_t ascii_prefix(struct text text)
{
    size_t at = 0;
    while (at + 8 <= text.size && !(load_u64(text.data + at) & HIGH_BITS))
        at += 8;
    while (at < text.size && !(text.data[at] & 0x80))
        at++;
    return at;
}

/* The last load overlaps the others, since no slack need follow. */
bool utf8_is_ascii(struct text text)
{
    const char *at = text.data;
    if (text.size >= sizeof(short_lane)) {
        short_lane any = short_lane_load(at + text.size - sizeof any);
#pragma GCC unroll 4
        for (size_t i = 0; i + sizeof any < text.size; i += sizeof any)
            any |= short_lane_load(at + i);
        return !short_lane_bits(any < 0);
    }
    if (text.size >= 8)
        return !((load_u64(at) | load_u64(at + text.size - 8)) & HIGH_BITS);
    if (text.size >= 4)
        return !((load_u32(at) | load_u32(at + text.size - 4)) & HIGH_BITS);
    return !text.size || !((at[0] | at[text.size / 2] | at[text.size - 1]) & 0x80);
}

size_t utf8_valid_prefix(struct text text)
{
    size_t at = utf8_fast_scan(text);
    while ((at += ascii_prefix((struct text){text.data + at, text.size - at})) < text.size) {
        size_t end = at;
        while (end + 8 <= text.size && load_u64(text.data + end) & HIGH_BITS)
            end += 8;
        if (end + 8 > text.size)
            end = text.size;
        const uint8_t *invalid = u8_check((const uint8_t *)text.data + at, end - at);
        if (invalid)
            return (size_t)((const char *)invalid - text.data);
        at = end;
    }
    return text.size;
}

static size_t count_continuations(uint64_t word)
{
    return ((word & ~(word << 1) & HIGH_BITS) >> 7) * ONES >> 56;
}

size_t utf8_length(struct text text)
{
    size_t length = text.size, at = 0;
    if (utf8_is_ascii(text))
        return length;
    for (; at + 8 <= text.size; at += 8)
        length -= count_continuations(load_u64(text.data + at));
    if (at && at < text.size)
        return length -
               count_continuations(load_u64(text.data + text.size - 8) >> 8 * (at + 8 - text.size));
    for (; at < text.size; at++)
        length -= is_continuation(text.data[at]);
    return length;
}

struct text utf8_skip(struct text text, uint64_t characters)
{
    /* A character takes at least a byte. */
    if (characters >= text.size)
        return (struct text){text.data + text.size, 0};
    size_t at = 0;
    while (characters && at + 8 <= text.size && !(load_u64(text.data + at) & HIGH_BITS)) {
        size_t step = MIN(characters, 8);
        at += step;
        characters -= step;
    }
    for (; at < text.size && characters; characters--)
        while (++at < text.size && is_continuation(text.data[at])) {
        }
    return (struct text){text.data + at, text.size - at};
}

static bool is_no_break_space(const char *at)
{
    return at[0] == '\xc2' && at[1] == '\xa0';
}

struct text utf8_trim(struct text text)
{
    const char *begin = text.data, *end = text.data + text.size;
    while (begin < end && (is_space(*begin) || (end - begin > 1 && is_no_break_space(begin))))
        begin += is_space(*begin) ? 1 : 2;
    while (begin < end && (is_space(end[-1]) || (end - begin > 1 && is_no_break_space(end - 2))))
        end -= is_space(end[-1]) ? 1 : 2;
    return text_between(begin, end);
}

/* Changes the ASCII letters, and leaves all other bytes. */
static uint64_t change_word(uint64_t word, enum letter_case to)
{
    uint64_t first = to == CASE_UPPER ? 'a' : 'A', low = word & ~HIGH_BITS;
    uint64_t letters = (low + ONES * (0x80 - first)) & ~(low + ONES * (0x80 - first - 26));
    return word ^ (letters & ~word & HIGH_BITS) >> 2;
}

static struct text change_ascii_case(struct text text, enum letter_case to, struct arena *arena)
{
    char *copy = arena_alloc(arena, text.size + 1);
    if (!copy)
        return text_of("");
    for (size_t at = 0; at + 8 < text.size; at += 8)
        store_u64(copy + at, change_word(load_u64(text.data + at), to));
    if (text.size >= 8)
        store_u64(copy + text.size - 8, change_word(load_u64(text.data + text.size - 8), to));
    for (size_t at = 0; text.size < 8 && at < text.size; at++)
        copy[at] = (char)change_word((uint8_t)text.data[at], to);
    copy[text.size] = '\0';
    return (struct text){copy, text.size};
}

/* Whether it may become several characters, or depends on its neighbours: SpecialCasing.txt. */
static bool has_special_case(ucs4_t c)
{
    return c == 0xdf || c == 0x130 || c == 0x149 || c == 0x1f0 || c == 0x390 || c == 0x3a3 ||
           c == 0x3b0 || c == 0x587 || (c >= 0x1e96 && c <= 0x1e9a) ||
           (c >= 0x1f50 && c <= 0x1fff) || (c >= 0xfb00 && c <= 0xfb17);
}

/* Changes the other characters in place. False if one is special, or would change its size. */
static bool change_others(char *text, size_t size, enum letter_case to)
{
    for (size_t at = 0; (at += ascii_prefix((struct text){text + at, size - at})) < size;) {
        ucs4_t character;
        uint8_t *bytes = (uint8_t *)text + at;
        int length = u8_mbtoucr(&character, bytes, size - at);
        if (length < 0 || has_special_case(character) ||
            u8_uctomb(bytes, to == CASE_UPPER ? uc_toupper(character) : uc_tolower(character),
                      length) != length)
            return false;
        at += (size_t)length;
    }
    return true;
}

struct text utf8_change_case(struct text text, enum letter_case to, struct arena *arena)
{
    bool is_ascii = utf8_is_ascii(text);
    if (is_ascii || to != CASE_FOLDED) {
        struct text simple = change_ascii_case(text, to, arena);
        if (is_ascii || change_others((char *)simple.data, simple.size, to))
            return simple;
    }
    const uint8_t *bytes = (const uint8_t *)text.data;
    size_t size = 0;
    uint8_t *changed = to == CASE_LOWER ? u8_tolower(bytes, text.size, NULL, NULL, NULL, &size)
                       : to == CASE_UPPER
                           ? u8_toupper(bytes, text.size, NULL, NULL, NULL, &size)
                           : u8_casefold(bytes, text.size, NULL, UNINORM_NFC, NULL, &size);
    char *copy = changed ? arena_copy(arena, (struct text){(char *)changed, size}) : NULL;
    free(changed);
    arena->failed |= !copy;
    return copy ? (struct text){copy, size} : text_of("");
}
