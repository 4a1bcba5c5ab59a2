/* Reaching into nested values, which are held as JSON text. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/values/value.h"

/* In a nested value's dialect: its strings are known to be text, so that "42" is no number. */
enum { NESTED_TYPED = 128 };

/* Walks the members of one array or object, which is valid JSON and followed by slack. */
struct nested_cursor {
    const char *at, *end;
    bool is_object;
    unsigned dialect; /* given to the strings found */
};

enum nested_check { NESTED_VALID, NESTED_INVALID, NESTED_TOO_DEEP };

/* Opens a nested value, or text that spells one, which is checked first. */
enum nested_check nested_open(struct value value, struct nested_cursor *out);
/* False at the end. `key` is set for an object. Unescaped strings go to the arena. */
bool nested_next(struct nested_cursor *cursor, struct arena *arena, struct text *key,
                 struct value *out);
/* The same with nothing decoded: `key` keeps its quotes. */
bool nested_next_written(struct nested_cursor *cursor, struct text *key, struct text *value);
/*
 * A member by key, exactly or else ignoring case, or an element by index. Missing if absent, and
 * failed if several members match and differ.
 */
struct value nested_find(struct nested_cursor cursor, struct value wanted, struct arena *arena);
/* The member that holds an XML element's text, where it also has attributes or children. */
#define ELEMENT_TEXT "_text"
/* That member, of an element that has it. Any other value passes. */
struct value nested_element_text(struct value value, struct arena *arena);
/* Replaces values with their member, up to the first that is no object. Returns how many. */
uint32_t nested_find_in_objects(struct value *values, uint32_t count, struct text key,
                                struct arena *arena);

/* These three take valid JSON that is followed by slack. What has to be made goes to the arena. */
struct text nested_unescape(struct text quoted, struct arena *arena);
struct value nested_number(struct text json, struct arena *arena);
/* With no white space and no needless escapes, so that equal values have equal text. It also takes
 * an array or an object with NaN or Infinity in it, and makes JSON of that. */
struct text nested_compact(struct text json, struct arena *arena);

/* Text as it stands between the quotes of a JSON string. It must be followed by slack. */
struct text nested_escape(struct text text, struct arena *arena);
/* Appends text as a JSON string. */
void nested_append_string(struct buffer *out, struct text text);
/* What JSON has no type for is a string. A whole double gets a fraction, so that it stays one. */
void nested_append_scalar(struct buffer *json, struct value value);

/*
 * Appends JSON that may hold numbers which jansson refuses, and a NUL just past the end. NaN and
 * the infinities become strings, and an integer past 64 bits gets an exponent.
 */
void nested_append_standard(struct buffer *out, struct text json);

/* Its lowest set bit is in the word's first quote, backslash or control character, if any. */
static inline uint64_t nested_string_stops(uint64_t word)
{
    const uint64_t ones = 0x0101010101010101;
    return (((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ')) &
           ~word & ones * 0x80;
}
