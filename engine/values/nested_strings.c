/* Text to JSON strings and back, and compact JSON. */
#include "engine/values/nested_strings.h"

#include <math.h>
#include <stdlib.h>
#include <unistr.h>

static const char LETTERS[] = ESCAPES, ESCAPED[] = "\"\\/\b\f\n\r\t";

enum { LONGEST_ESCAPE = 6 };

static ucs4_t read_hex(const char *at)
{
    char digits[5] = {at[0], at[1], at[2], at[3]};
    return (ucs4_t)strtoul(digits, NULL, 16);
}

/* Reads the character of a \u escape, or of a pair of them; `*at` is on the "u". */
static ucs4_t take_unicode(const char **at)
{
    ucs4_t unit = read_hex(*at + 1);
    *at += 4;
    if (unit >> 10 == 0xd800 >> 10 && (*at)[1] == '\\' && (*at)[2] == 'u' &&
        read_hex(*at + 3) >> 10 == 0xdc00 >> 10) {
        *at += 6;
        return 0x10000 + ((unit & 0x3ff) << 10 | (read_hex(*at - 3) & 0x3ff));
    }
    return unit;
}

/* Half of a surrogate pair is no character, so the text keeps the six bytes of its escape. */
static char *put_character(char *to, ucs4_t character, const char *last, bool is_quoted)
{
    if (character >> 11 != 0xd800 >> 11)
        return to + u8_uctomb((uint8_t *)to, character, 4);
    *to = '\\';
    return mempcpy(to + is_quoted, last + 1 - LONGEST_ESCAPE, LONGEST_ESCAPE);
}

/* Reads the character of any escape; `*at` moves from its backslash to its last byte. */
static ucs4_t take_escape(const char **at)
{
    return *++*at == 'u' ? take_unicode(at) : (ucs4_t)ESCAPED[strchr(LETTERS, **at) - LETTERS];
}

/* Writes a quote, a backslash or a control character, in at most six bytes. */
static char *put_escape(char *to, char byte)
{
    const char *known = memchr(ESCAPED, byte, sizeof ESCAPED - 1);
    *to++ = '\\';
    if (known) {
        *to++ = LETTERS[known - ESCAPED];
        return to;
    }
    const char code[] = {'u', '0', '0', "01"[byte >> 4], "0123456789abcdef"[byte & 15]};
    return mempcpy(to, code, sizeof code);
}

struct text nested_unescape(struct text quoted, struct arena *arena)
{
    struct text text = {quoted.data + 1, quoted.size - 2};
    char *begin = memchr(text.data, '\\', text.size) ? arena_alloc(arena, text.size) : NULL;
    if (!begin)
        return text;
    char *to = begin;
    for (const char *at = text.data; at < text.data + text.size; at++) {
        if (*at != '\\') {
            *to++ = *at;
        } else {
            ucs4_t character = take_escape(&at);
            to = put_character(to, character, at, false);
        }
    }
    return text_between(begin, to);
}

/* `*at` moves from the opening quote to the closing one. An escape may grow by one byte. */
static char *put_compact_string(char *to, const char **at)
{
    *to++ = '"';
    for (++*at;; ++*at) {
        uint64_t stops;
        for (; !(stops = nested_string_stops(load_u64(*at))); *at += 8)
            to = store_u64(to, load_u64(*at));
        store_u64(to, load_u64(*at));
        to += __builtin_ctzll(stops) / 8;
        *at += __builtin_ctzll(stops) / 8;
        if (**at == '"')
            break;
        ucs4_t character = take_escape(at);
        if (character < ' ' || character == '"' || character == '\\')
            to = put_escape(to, (char)character);
        else
            to = put_character(to, character, *at, true);
    }
    *to++ = '"';
    return to;
}

/* JSON has no such numbers. NaN is missing, and as a string an infinity still reads as one. */
static char *put_nonfinite(char *to, const char **at)
{
    bool is_nan = **at == 'N', is_negative = (*at)[-1] == '-';
    *at += strlen(is_nan ? "NaN" : "Infinity") - 1;
    return stpcpy(to - is_negative, is_nan        ? "null"
                                    : is_negative ? "\"-Infinity\""
                                                  : "\"Infinity\"");
}

struct text nested_compact(struct text json, struct arena *arena)
{
    char *begin = arena_alloc(arena, json.size + json.size / 3 + sizeof(uint64_t)), *to = begin;
    if (!begin)
        return json;
    for (const char *at = json.data, *end = at + json.size; at < end; at++) {
        *to = *at;
        to = *at == '"'                           ? put_compact_string(to, &at)
             : UNLIKELY(*at == 'N' || *at == 'I') ? put_nonfinite(to, &at)
                                                  : to + (*at > ' ');
    }
    return text_between(begin, to);
}

struct text nested_escape(struct text text, struct arena *arena)
{
    const char *at = text.data, *end = at + text.size;
    size_t stops = 0;
    for (const char *step = at; step < end; step += sizeof(short_lane))
        for (uint64_t bits = find_stops(step); bits; bits &= bits - 1)
            stops += step + __builtin_ctzll(bits) < end;
    char *begin = stops ? arena_alloc(arena, text.size + stops * LONGEST_ESCAPE) : NULL,
         *to = begin;
    if (!begin)
        return text;
    for (;;) {
        size_t plain = (size_t)__builtin_ctzll(find_stops(at) | 1 << sizeof(short_lane));
        memcpy(to, at, sizeof(short_lane));
        if (plain >= (size_t)(end - at))
            return text_between(begin, to + (end - at));
        at += plain;
        to = plain < sizeof(short_lane) ? put_escape(to + plain, *at++) : to + plain;
    }
}

void nested_append_string(struct buffer *out, struct text text)
{
    const char *at = text.data, *end = text.data + text.size;
    buffer_append_byte(out, '"');
    for (;;) {
        const char *stop = skip_plain(at, end);
        char *to = buffer_reserve(out, (size_t)(stop - at) + LONGEST_ESCAPE);
        if (!to)
            return;
        to = stop > at ? mempcpy(to, at, (size_t)(stop - at)) : to;
        if (stop == end) {
            *to++ = '"';
            buffer_commit(out, to);
            return;
        }
        buffer_commit(out, put_escape(to, *stop));
        at = stop + 1;
    }
}

void nested_append_scalar(struct buffer *json, struct value value)
{
    struct value_room room;
    struct text text = value.type == VALUE_MISSING ? text_of("null") : value_text(value, &room);
    bool is_double = value.type == VALUE_DOUBLE;
    if (value_is_text(value) || value_is_time(value) || value.type == VALUE_BYTES ||
        (is_double && !isfinite(value.real))) {
        nested_append_string(json, text);
        return;
    }
    buffer_append_text(json, text);
    if (is_double && !memchr(text.data, '.', text.size) && !memchr(text.data, 'e', text.size))
        buffer_append(json, ".0", 2);
}
