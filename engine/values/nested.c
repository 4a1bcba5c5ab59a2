#include "engine/values/nested.h"

#include "engine/base/lane.h"
#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/values/number.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <unistr.h>

static const char ESCAPES[] = "\"\\/bfnrt", ESCAPED[] = "\"\\/\b\f\n\r\t";

enum { LONGEST_ESCAPE = 6 };

/* A bit for each quote, backslash or control character in one lane. */
ALWAYS_INLINE uint64_t find_stops(const char *at)
{
    short_lane bytes = short_lane_load(at);
    return short_lane_bits((bytes == '"') | (bytes == '\\') | ((bytes & (signed char)0xe0) == 0));
}

/* The first quote, backslash or control character, or else `end`. */
static inline const char *skip_plain(const char *at, const char *end)
{
    for (; end - at >= 8; at += 8) {
        uint64_t stops = nested_string_stops(load_u64(at));
        if (stops)
            return at + __builtin_ctzll(stops) / 8;
    }
    while (at < end && (uint8_t)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

static const char *skip_space(const char *at, const char *end)
{
    while (at < end && is_space(*at))
        at++;
    return at;
}

/* The skip functions return the end of what starts at `at`, or NULL if it is malformed. */
static inline const char *skip_string(const char *at, const char *end)
{
    if (at == end || *at != '"')
        return NULL;
    for (at++; (at = skip_plain(at, end)) < end && *at != '"'; at++) {
        if (*at != '\\')
            return NULL;
        if (++at == end || (*at != 'u' && !memchr(ESCAPES, *at, sizeof ESCAPES - 1)))
            return NULL;
        for (int digit = 1; *at == 'u' && digit <= 4; digit++)
            if (at + digit >= end || !isxdigit((uint8_t)at[digit]))
                return NULL;
    }
    return at < end ? at + 1 : NULL;
}

static const char *skip_digits(const char *at, const char *end)
{
    const char *begin = at;
    while (at < end && is_digit(*at))
        at++;
    return at > begin ? at : NULL;
}

static const char *skip_word_or_number(const char *at, const char *end)
{
    static const char *const words[] = {"true", "false", "null"};
    for (size_t i = 0; *at > '9' && i < COUNT_OF(words); i++)
        if ((size_t)(end - at) >= strlen(words[i]) && !memcmp(at, words[i], strlen(words[i])))
            return at + strlen(words[i]);
    at += *at == '-';
    at = at < end && *at == '0' ? at + 1 : skip_digits(at, end);
    if (at && at < end && *at == '.')
        at = skip_digits(at + 1, end);
    if (at && at + 1 < end && (*at | 0x20) == 'e')
        at = skip_digits(at + 1 + (at[1] == '-' || at[1] == '+'), end);
    return at;
}

/* Returns the start of the member's value. */
static const char *skip_key(const char *at, const char *end)
{
    at = skip_string(at, end);
    at = at ? skip_space(at, end) : end;
    return at < end && *at == ':' ? skip_space(at + 1, end) : NULL;
}

static const char *skip_value(const char *at, const char *end, int depth, bool *too_deep)
{
    if (!at || at == end)
        return NULL;
    if (*at != '[' && *at != '{')
        return *at == '"' ? skip_string(at, end) : skip_word_or_number(at, end);
    if (depth == LIMIT_NESTING) {
        *too_deep = true;
        return NULL;
    }
    char closer = *at == '[' ? ']' : '}';
    at = skip_space(at + 1, end);
    if (at < end && *at == closer)
        return at + 1;
    for (;;) {
        at = skip_value(closer == '}' ? skip_key(at, end) : at, end, depth + 1, too_deep);
        if (!at || (at = skip_space(at, end)) == end)
            return NULL;
        if (*at != ',')
            return *at == closer ? at + 1 : NULL;
        at = skip_space(at + 1, end);
    }
}

enum nested_check nested_open(struct value value, struct nested_cursor *out)
{
    if (value.type != VALUE_NESTED && !value_is_text(value))
        return NESTED_INVALID;
    struct text text = utf8_trim(value_bytes(value));
    const char *end = text.data + text.size;
    bool too_deep = false;
    if (!text.size || (*text.data != '[' && *text.data != '{'))
        return NESTED_INVALID;
    if (value.type != VALUE_NESTED && skip_value(text.data, end, 0, &too_deep) != end)
        return too_deep ? NESTED_TOO_DEEP : NESTED_INVALID;
    *out = (struct nested_cursor){text.data + 1, end - 1, *text.data == '{',
                                  value.type == VALUE_NESTED ? value.dialect : DIALECT_POINT};
    return NESTED_VALID;
}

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
    return unit >> 11 == 0xd800 >> 11 ? 0xfffd : unit;
}

/* Reads the character of any escape; `*at` moves from its backslash to its last byte. */
static ucs4_t take_escape(const char **at)
{
    return *++*at == 'u' ? take_unicode(at) : (ucs4_t)ESCAPED[strchr(ESCAPES, **at) - ESCAPES];
}

/* Writes a quote, a backslash or a control character, in at most six bytes. */
static char *put_escape(char *to, char byte)
{
    const char *known = memchr(ESCAPED, byte, sizeof ESCAPED - 1);
    *to++ = '\\';
    if (known) {
        *to++ = ESCAPES[known - ESCAPED];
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
        if (*at != '\\')
            *to++ = *at;
        else
            to += u8_uctomb((uint8_t *)to, take_escape(&at), 4);
    }
    return text_between(begin, to);
}

/* `*at` moves from the opening quote to the closing one. The copy is no longer than the string. */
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
            to += u8_uctomb((uint8_t *)to, character, 4);
    }
    *to++ = '"';
    return to;
}

struct text nested_compact(struct text json, struct arena *arena)
{
    char *begin = arena_alloc(arena, json.size + sizeof(uint64_t)), *to = begin;
    if (!begin)
        return json;
    for (const char *at = json.data, *end = at + json.size; at < end; at++) {
        *to = *at;
        to = *at == '"' ? put_compact_string(to, &at) : to + (*at > ' ');
    }
    return text_between(begin, to);
}

struct value nested_number(struct text json, struct arena *arena)
{
    const char *first = json.data + (*json.data == '-'), *end = json.data + json.size, *at = first;
    uint64_t units = 0;
    uint32_t scale = 0;
    for (; at < end && (is_digit(*at) || *at == '.'); at++) {
        if (*at == '.')
            scale = (uint32_t)(end - at - 1);
        else
            units = units * 10 + (uint64_t)(*at - '0');
    }
    /* Digits that fit, the zero of "0." aside, and no exponent. */
    if (at == end && end - first - (scale > 0) - (*first == '0') <= DECIMAL_MAX_SCALE)
        return value_decimal(first > json.data ? -(int64_t)units : (int64_t)units, scale);
    struct value number;
    return number_read(json, DIALECT_POINT, arena, &number) == READ_OK
               ? number
               : value_of_bytes(VALUE_STRING, json, DIALECT_POINT);
}

static struct value value_of_json(struct text json, unsigned dialect, struct arena *arena)
{
    switch (*json.data) {
    case '"':
        return value_of_bytes(dialect & NESTED_TYPED ? VALUE_STRING : VALUE_TEXT,
                              nested_unescape(json, arena), dialect & ~NESTED_TYPED);
    case '[':
    case '{':
        return value_of_bytes(VALUE_NESTED, json, dialect);
    case 'n':
        return value_missing();
    case 't':
    case 'f':
        return value_bool(*json.data == 't');
    default:
        return nested_number(json, arena);
    }
}

bool nested_next_written(struct nested_cursor *cursor, struct text *key, struct text *value)
{
    const char *end = cursor->end, *begin = skip_space(cursor->at, end);
    if (cursor->is_object) {
        const char *key_end = skip_string(begin, end);
        if (!key_end)
            return false;
        *key = text_between(begin, key_end);
        begin = skip_space(skip_space(key_end, end) + 1, end);
    }
    bool too_deep = false;
    const char *value_end = skip_value(begin, end, 0, &too_deep);
    if (!value_end)
        return false;
    *value = text_between(begin, value_end);
    cursor->at = skip_space(value_end, end);
    cursor->at += cursor->at < end;
    return true;
}

bool nested_next(struct nested_cursor *cursor, struct arena *arena, struct text *key,
                 struct value *out)
{
    struct text quoted = text_of("\"\""), json;
    if (!nested_next_written(cursor, &quoted, &json))
        return false;
    if (cursor->is_object)
        *key = nested_unescape(quoted, arena);
    *out = value_of_json(json, cursor->dialect, arena);
    return true;
}

struct value nested_find(struct nested_cursor cursor, struct value wanted, struct arena *arena)
{
    struct text quoted = text_of("\"\""), json, alike = {0};
    for (int64_t index = 0; nested_next_written(&cursor, &quoted, &json); index++) {
        if (cursor.is_object && wanted.size && quoted.data[1] != '\\' &&
            (quoted.data[1] | 0x20) != (wanted.data[0] | 0x20))
            continue;
        struct text key = nested_unescape(quoted, arena);
        if (cursor.is_object ? text_equal(key, value_bytes(wanted)) : index == wanted.units)
            return value_of_json(json, cursor.dialect, arena);
        if (cursor.is_object && key.size == wanted.size &&
            !strncasecmp(key.data, wanted.data, key.size))
            alike = json;
    }
    return alike.size ? value_of_json(alike, cursor.dialect, arena) : value_missing();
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
