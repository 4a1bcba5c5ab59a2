/* Reaching into nested values, which are held as JSON text. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/rows/value.h"

/* Walks the members of one array or object. */
struct nested_cursor {
    const char *at, *end;
    bool is_object;
    unsigned style; /* given to the strings found */
};

enum nested_check { NESTED_VALID, NESTED_INVALID, NESTED_TOO_DEEP };

/* Opens a nested value, or text that spells one, which is checked first. */
enum nested_check nested_open(struct value value, struct nested_cursor *out);
/* False at the end. `key` is set for an object. Unescaped strings go to the arena. */
bool nested_next(struct nested_cursor *cursor, struct arena *arena, struct text *key,
                 struct value *out);

/* Appends text as a JSON string. */
void nested_append_string(struct buffer *out, struct text text);
