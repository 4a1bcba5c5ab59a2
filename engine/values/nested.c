#include "engine/values/nested.h"

#include "engine/base/lane.h"
#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/values/digits.h"
#include "engine/values/nested_strings.h"
#include "engine/values/number.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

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
    const char *stop = digits_skip(at, end);
    return stop > at ? stop : NULL;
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
    struct text text = value_bytes(value);
    if (!text.size || (*text.data | 0x20) != '{' || text.data[text.size - 1] != *text.data + 2)
        text = utf8_trim(text);
    const char *end = text.data + text.size;
    bool too_deep = false;
    if (!text.size || (*text.data | 0x20) != '{')
        return NESTED_INVALID;
    if (value.type != VALUE_NESTED && skip_value(text.data, end, 0, &too_deep) != end)
        return too_deep ? NESTED_TOO_DEEP : NESTED_INVALID;
    unsigned dialect =
        value.type == VALUE_NESTED ? value.dialect & ~DIALECT_MEASURES : DIALECT_POINT;
    *out = (struct nested_cursor){text.data + 1, end - 1, *text.data == '{', dialect};
    return NESTED_VALID;
}

struct value nested_number(struct text json, struct arena *arena)
{
    struct value number;
    if (number_read_short(value_of_bytes(VALUE_TEXT, json, DIALECT_POINT), &number))
        return number;
    const char *first = json.data + (*json.data == '-'), *end = json.data + json.size, *at = first;
    if (*first == 'I')
        return value_double(first > json.data ? -INFINITY : INFINITY);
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
    /* An exponent may make a number too large for a double, or so small that it would be 0. */
    bool is_read = number_read(json, DIALECT_POINT, arena, &number) == READ_OK;
    return is_read && !(units && number.type == VALUE_DOUBLE && number.real == 0)
               ? number
               : value_of_bytes(VALUE_STRING, json, DIALECT_POINT);
}

/*
 * The pass functions take JSON that is known to be valid, and return the end of what starts at
 * `at`. They stop at `end` even if it is not.
 */
ALWAYS_INLINE const char *pass_space(const char *at, const char *end)
{
    return UNLIKELY((uint8_t)*at <= ' ') ? skip_space(at, end) : at;
}

ALWAYS_INLINE const char *pass_string(const char *at, const char *end, bool *has_escapes)
{
    for (at++; at < end;) {
        short_lane bytes = short_lane_load(at);
        uint64_t stops = short_lane_bits((bytes == '"') | (bytes == '\\'));
        at += stops ? (size_t)__builtin_ctzll(stops) : sizeof bytes;
        if (stops && LIKELY(*at == '"'))
            return at + 1;
        *has_escapes |= stops != 0;
        at += stops ? 2 : 0;
    }
    return end;
}

/* A bit for each of two lanes' bytes that is `byte`, once the bits of `ignored` are set in it. */
ALWAYS_INLINE uint32_t find_bytes(const char *at, signed char byte, signed char ignored)
{
    short_lane low = short_lane_load(at) | ignored,
               high = short_lane_load(at + sizeof low) | ignored;
    return (uint32_t)(short_lane_bits(low == byte) | short_lane_bits(high == byte) << sizeof low);
}

/* Two lanes at a time. From a backslash on, it passes that string by itself. */
static const char *pass_container(const char *at, const char *end)
{
    uint32_t in_string = 0;
    for (int depth = 0; at < end;) {
        uint32_t quoted = find_bytes(at, '"', 0), escapes = find_bytes(at, '\\', 0);
        uint32_t opens = find_bytes(at, '{', 0x20), closes = find_bytes(at, '}', 0x20);
        for (int shift = 1; shift < 32; shift *= 2)
            quoted ^= quoted << shift;
        quoted ^= in_string;
        uint32_t before_escape = (escapes - 1) & ~escapes;
        for (uint32_t bits = (opens | closes) & ~quoted & before_escape; bits; bits &= bits - 1) {
            depth += opens & bits & -bits ? 1 : -1;
            if (!depth)
                return at + __builtin_ctz(bits) + 1;
        }
        in_string = escapes ? 0 : -(quoted >> 31);
        at = escapes ? pass_string(at + __builtin_ctz(escapes) - 1, end, &(bool){false})
                     : at + 2 * sizeof(short_lane);
    }
    return end;
}

/* A number or a word. */
ALWAYS_INLINE const char *pass_bare(const char *at, const char *end)
{
    for (; at < end; at += sizeof(short_lane)) {
        short_lane bytes = short_lane_load(at);
        uint64_t stops = short_lane_bits((bytes == ',') | ((bytes | 0x20) == '}') | (bytes <= ' '));
        if (LIKELY(stops))
            return at + __builtin_ctzll(stops);
    }
    return end;
}

/* A member or an element as it is written. */
struct member {
    struct text key, value;
    bool key_has_escapes, value_has_escapes;
};

/* A compact member that fits two lanes is found from one load, and not one for each of its parts.
 */
ALWAYS_INLINE bool take_short_member(struct nested_cursor *cursor, struct member *out)
{
    const char *at = cursor->at;
    uint32_t escapes = find_bytes(at, '\\', 0);
    uint32_t quotes = find_bytes(at, '"', 0) & (escapes - 1) & ~escapes,
             later = quotes & (quotes - 1);
    if (!(quotes & 1) || !later)
        return false;
    const char *colon = at + __builtin_ctz(later) + 1, *end;
    if (*colon != ':' || (uint8_t)colon[1] <= ' ')
        return false;
    later &= later - 1;
    later &= later - 1;
    if (colon[1] == '"' && !later)
        return false;
    end = colon[1] == '"'            ? at + __builtin_ctz(later) + 1
          : (colon[1] | 0x20) == '{' ? pass_container(colon + 1, cursor->end)
                                     : pass_bare(colon + 1, cursor->end);
    *out = (struct member){.key = text_between(at, colon), .value = text_between(colon + 1, end)};
    cursor->at = pass_space(end, cursor->end) + 1;
    return true;
}

ALWAYS_INLINE bool take_member(struct nested_cursor *cursor, struct member *out)
{
    const char *end = cursor->end, *at = cursor->at;
    if (at < end && cursor->is_object && take_short_member(cursor, out))
        return true;
    if (at >= end || (at = pass_space(at, end)) == end)
        return false;
    out->key_has_escapes = out->value_has_escapes = false;
    if (cursor->is_object) {
        const char *key_end = pass_string(at, end, &out->key_has_escapes);
        out->key = text_between(at, key_end);
        if ((at = pass_space(pass_space(key_end, end) + 1, end)) >= end)
            return false;
    }
    const char *value_end = *at == '"'            ? pass_string(at, end, &out->value_has_escapes)
                            : (*at | 0x20) == '{' ? pass_container(at, end)
                                                  : pass_bare(at, end);
    out->value = text_between(at, value_end);
    cursor->at = pass_space(value_end, end) + 1;
    return true;
}

ALWAYS_INLINE struct text unquote(struct text quoted, bool has_escapes, struct arena *arena)
{
    return has_escapes ? nested_unescape(quoted, arena)
                       : (struct text){quoted.data + 1, quoted.size - 2};
}

ALWAYS_INLINE struct value value_of_member(struct member member, unsigned dialect,
                                           struct arena *arena)
{
    char first = *member.value.data;
    if (first == '"')
        return value_of_bytes(dialect & NESTED_TYPED ? VALUE_STRING : VALUE_TEXT,
                              unquote(member.value, member.value_has_escapes, arena),
                              dialect & ~NESTED_TYPED);
    if ((first | 0x20) == '{')
        return value_of_bytes(VALUE_NESTED, member.value, dialect);
    if (first <= '9')
        return nested_number(member.value, arena);
    return first == 'n' ? value_missing() : value_bool(first == 't');
}

bool nested_next_written(struct nested_cursor *cursor, struct text *key, struct text *value)
{
    struct member member = {0};
    if (!take_member(cursor, &member))
        return false;
    if (cursor->is_object)
        *key = member.key;
    *value = member.value;
    return true;
}

__attribute__((noinline)) static bool next_of_any_kind(struct nested_cursor *cursor,
                                                       struct arena *arena, struct text *key,
                                                       struct value *out)
{
    struct member member = {0};
    if (!take_member(cursor, &member))
        return false;
    if (cursor->is_object)
        *key = unquote(member.key, member.key_has_escapes, arena);
    *out = value_of_member(member, cursor->dialect, arena);
    return true;
}

/* A short, plain string in a compact array is found from one load. */
bool nested_next(struct nested_cursor *cursor, struct arena *arena, struct text *key,
                 struct value *out)
{
    const char *at = cursor->at;
    if (at >= cursor->end)
        return false;
    if (cursor->is_object || *at != '"')
        return next_of_any_kind(cursor, arena, key, out);
    const char *stop = at + 1 + __builtin_ctzll(find_stops(at + 1) | 1 << sizeof(short_lane));
    if (*stop != '"' || (uint8_t)stop[1] <= ' ')
        return next_of_any_kind(cursor, arena, key, out);
    cursor->at = stop + 2;
    *out = value_of_member((struct member){.value = text_between(at, stop + 1)}, cursor->dialect,
                           arena);
    return true;
}

static struct value find_element(struct nested_cursor cursor, int64_t index, struct arena *arena)
{
    for (struct member member = {0}; index >= 0 && take_member(&cursor, &member); index--)
        if (!index)
            return value_of_member(member, cursor.dialect, arena);
    return value_missing();
}

/* Both must be followed by slack, and be of one size. */
ALWAYS_INLINE bool is_same_key(struct text key, struct text wanted)
{
    if (!key.size || key.size > sizeof(short_lane))
        return text_equal(key, wanted);
    uint64_t same = short_lane_bits(short_lane_load(key.data) == short_lane_load(wanted.data));
    return (size_t)__builtin_ctzll(~same) >= key.size;
}

/* False only if no later key is this one: nothing starts like it, and nothing has an escape. */
ALWAYS_INLINE bool may_come_again(struct nested_cursor cursor, struct text key)
{
    signed char first = (signed char)(key.size ? *key.data : '"');
    for (const char *at = cursor.at; at < cursor.end; at += sizeof(short_lane)) {
        short_lane bytes = short_lane_load(at);
        uint64_t hits = short_lane_bits(((bytes == '"') & (short_lane_load(at + 1) == first)) |
                                        (bytes == '\\'));
        if (hits)
            return at + __builtin_ctzll(hits) < cursor.end;
    }
    return false;
}

static struct value fail_as_repeated(struct text key, struct arena *arena)
{
    const char *message =
        arena_printf(arena, "an object has the key \"%s\" more than once, with different values",
                     excerpt_of(key).text);
    return message ? value_of_bytes(VALUE_FAILED, text_of(message), 0) : value_missing();
}

ALWAYS_INLINE struct value find_member(struct nested_cursor cursor, struct text wanted,
                                       struct arena *arena)
{
    struct member found = {0};
    bool has_exact = false, differs = false;
    for (struct member member; take_member(&cursor, &member);) {
        struct text key = unquote(member.key, member.key_has_escapes, arena);
        if (key.size != wanted.size)
            continue;
        bool is_exact = is_same_key(key, wanted);
        if (!is_exact && (has_exact || (*key.data ^ *wanted.data) & ~0x20 ||
                          strncasecmp(key.data, wanted.data, key.size) != 0))
            continue;
        differs = found.value.data && is_exact == has_exact &&
                  (differs || !text_equal(found.value, member.value));
        found = member;
        has_exact = is_exact;
        if (is_exact && !may_come_again(cursor, key))
            break;
    }
    if (UNLIKELY(differs))
        return fail_as_repeated(wanted, arena);
    return found.value.data ? value_of_member(found, cursor.dialect, arena) : value_missing();
}

/* The key, followed by slack if is_same_key() needs that. */
static struct text pad_key(struct text key, short_lane *room)
{
    *room = (short_lane){0};
    return key.size && key.size <= sizeof *room
               ? (struct text){memcpy(room, key.data, key.size), key.size}
               : key;
}

struct value nested_find(struct nested_cursor cursor, struct value wanted, struct arena *arena)
{
    short_lane room;
    return cursor.is_object ? find_member(cursor, pad_key(value_bytes(wanted), &room), arena)
                            : find_element(cursor, wanted.units, arena);
}

uint32_t nested_find_in_objects(struct value *values, uint32_t count, struct text key,
                                struct arena *arena)
{
    short_lane room;
    struct text wanted = pad_key(key, &room);
    for (uint32_t row = 0; row < count; row++) {
        struct value *value = &values[row];
        if (value->type != VALUE_NESTED || *value->data != '{' ||
            value->data[value->size - 1] != '}')
            return row;
        *value = find_member((struct nested_cursor){value->data + 1, value->data + value->size - 1,
                                                    true, value->dialect & ~DIALECT_MEASURES},
                             wanted, arena);
    }
    return count;
}

struct value nested_element_text(struct value value, struct arena *arena)
{
    struct value text = value;
    if (!value_is_lone_element(value) ||
        !nested_find_in_objects(&text, 1, text_of(ELEMENT_TEXT), arena) || !value_is_text(text))
        return value;
    text.dialect = value.dialect;
    return text;
}
