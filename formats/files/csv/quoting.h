#pragma once

#include "engine/base/bytes.h"

/* Without quotes, it stands for a missing value. */
static inline bool text_is_null_mark(struct text text)
{
    return text.size == 2 && text.data[0] == '\\' && text.data[1] == 'N';
}

/* Whether text, which is followed by slack, must be quoted to be read back as it is. */
static inline bool needs_quotes(struct text text, char separator)
{
    typedef char bytes __attribute__((vector_size(16)));
    static const bytes places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    bytes found = {0};
    for (size_t at = 0; at < text.size; at += sizeof found) {
        bytes part;
        memcpy(&part, text.data + at, sizeof part);
        found |= (bytes)(((part == separator) | (part == '"') | (part == '\n') | (part == '\r')) &
                         (places < (char)MIN(text.size - at, sizeof part)));
    }
    return !text.size || text_is_null_mark(text) ||
           (load_u64(&found) | load_u64((const char *)&found + 8));
}

static inline bool line_is_blank(struct text line, char separator)
{
    for (size_t at = 0; at < line.size; at++)
        if (line.data[at] != separator && !is_space(line.data[at]))
            return false;
    return true;
}

/* One comparison passes most lines: no space, and no separator of an output, is above the comma. */
static inline bool may_start_blank(char first)
{
    return (uint8_t)first <= ',';
}

/* The field has no quotes yet. Returns the line's new end. */
char *quote_first_field(char *line, char *end, char separator);
/* Readers skip a blank line, so its first field gets quotes. Returns the line's new end. */
char *quote_if_blank(char *line, char *end, char separator);
