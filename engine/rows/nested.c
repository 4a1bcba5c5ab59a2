#include "engine/rows/nested.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/rows/number.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistr.h>

static const char ESCAPES[] = "\"\\/bfnrt", ESCAPED[] = "\"\\/\b\f\n\r\t";

static const char *skip_space(const char *at, const char *end)
{
    while (at < end && is_space(*at))
        at++;
    return at;
}

/* The skip functions return the end of what starts at `at`, or NULL if it is malformed. */
static const char *skip_string(const char *at, const char *end)
{
    if (at == end || *at != '"')
        return NULL;
    for (at++; at < end && *at != '"'; at++) {
        if (*at != '\\')
            continue;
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
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if ((size_t)(end - at) >= strlen(words[i]) && !memcmp(at, words[i], strlen(words[i])))
            return at + strlen(words[i]);
    at = skip_digits(at + (*at == '-'), end);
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
                                  value.type == VALUE_NESTED ? value.style : STYLE_POINT};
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

static struct text unescape(struct text quoted, struct arena *arena)
{
    struct text text = {quoted.data + 1, quoted.size - 2};
    char *begin = memchr(text.data, '\\', text.size) ? arena_alloc(arena, text.size) : NULL;
    if (!begin)
        return text;
    char *to = begin;
    for (const char *at = text.data; at < text.data + text.size; at++) {
        if (*at != '\\')
            *to++ = *at;
        else if (*++at == 'u')
            to += u8_uctomb((uint8_t *)to, take_unicode(&at), 4);
        else
            *to++ = ESCAPED[strchr(ESCAPES, *at) - ESCAPES];
    }
    return text_between(begin, to);
}

static struct value value_of_json(struct text json, unsigned style, struct arena *arena)
{
    struct value number;
    switch (*json.data) {
    case '"':
        return value_of_bytes(VALUE_TEXT, unescape(json, arena), style);
    case '[':
    case '{':
        return value_of_bytes(VALUE_NESTED, json, style);
    case 'n':
        return value_missing();
    case 't':
    case 'f':
        return value_bool(*json.data == 't');
    default:
        return number_read(json, STYLE_POINT, arena, &number) == READ_OK
                   ? number
                   : value_of_bytes(VALUE_TEXT, json, STYLE_POINT);
    }
}

bool nested_next(struct nested_cursor *cursor, struct arena *arena, struct text *key,
                 struct value *out)
{
    const char *end = cursor->end, *member = skip_space(cursor->at, end);
    const char *begin = cursor->is_object ? skip_key(member, end) : member;
    bool too_deep = false;
    const char *value_end = skip_value(begin, end, 0, &too_deep);
    if (!value_end)
        return false;
    if (cursor->is_object)
        *key = unescape(text_between(member, skip_string(member, end)), arena);
    *out = value_of_json(text_between(begin, value_end), cursor->style, arena);
    cursor->at = skip_space(value_end, end);
    cursor->at += cursor->at < end;
    return true;
}

void nested_append_string(struct buffer *out, struct text text)
{
    const char *plain = text.data, *end = text.data + text.size;
    buffer_append_byte(out, '"');
    for (const char *at = plain; at < end; at++) {
        if (LIKELY((uint8_t)*at >= ' ' && *at != '"' && *at != '\\'))
            continue;
        buffer_append_text(out, text_between(plain, at));
        plain = at + 1;
        const char *known = memchr(ESCAPED, *at, sizeof ESCAPED - 1);
        if (known)
            buffer_append(out, (char[]){'\\', ESCAPES[known - ESCAPED]}, 2);
        else
            buffer_printf(out, "\\u%04x", (unsigned)*at);
    }
    buffer_append_text(out, text_between(plain, end));
    buffer_append_byte(out, '"');
}
