#include "engine/base/utf8.h"

#include <stdlib.h>
#include <unicase.h>
#include <uninorm.h>
#include <unistr.h>

static const uint64_t HIGH_BITS = 0x8080808080808080;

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

bool utf8_is_ascii(struct text text)
{
    return ascii_prefix(text) == text.size;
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

size_t utf8_length(struct text text)
{
    size_t length = 0;
    for (size_t at = 0; at < text.size; at++)
        length += !is_continuation(text.data[at]);
    return length;
}

struct text utf8_skip(struct text text, uint64_t characters)
{
    size_t at = 0;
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

static struct text change_ascii_case(struct text text, enum letter_case to, struct arena *arena)
{
    char *copy = arena_copy(arena, text);
    if (!copy)
        return text_of("");
    for (size_t at = 0; at < text.size; at++)
        if (is_letter(copy[at]))
            copy[at] = (char)(to == CASE_UPPER ? copy[at] & ~0x20 : copy[at] | 0x20);
    return (struct text){copy, text.size};
}

struct text utf8_change_case(struct text text, enum letter_case to, struct arena *arena)
{
    if (utf8_is_ascii(text))
        return change_ascii_case(text, to, arena);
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
