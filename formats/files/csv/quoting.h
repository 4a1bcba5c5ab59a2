#pragma once

#include "engine/base/bytes.h"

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
    return !text.size || (load_u64(&found) | load_u64((const char *)&found + 8));
}
