/* Between raw bytes and VALUE_BYTES, which holds them as they print. */
#pragma once

#include "engine/values/value.h"

/* Writes two hex digits for each byte. Returns the end. */
static inline char *binary_put_hex(char *to, struct text raw)
{
    for (size_t at = 0; at < raw.size; at++) {
        *to++ = "0123456789abcdef"[(uint8_t)raw.data[at] >> 4];
        *to++ = "0123456789abcdef"[raw.data[at] & 15];
    }
    return to;
}

/* Missing, with arena->failed set, when memory runs out. */
static inline struct value binary_value(struct text raw, struct arena *arena)
{
    char *text = arena_alloc(arena, 2 + 2 * raw.size);
    if (!text)
        return value_missing();
    text[0] = '\\';
    text[1] = 'x';
    return value_of_bytes(VALUE_BYTES, text_between(text, binary_put_hex(text + 2, raw)), 0);
}

static inline size_t binary_size(struct value bytes)
{
    return bytes.size / 2 - 1;
}

/* The byte that two hex digits of either case spell. */
static inline char binary_byte(const char *hex)
{
    return (char)(((hex[0] & 15) + (hex[0] >> 6) * 9) << 4 | ((hex[1] & 15) + (hex[1] >> 6) * 9));
}

/* Writes binary_size() raw bytes. Returns the end. */
static inline char *binary_put_raw(char *to, struct value bytes)
{
    for (uint32_t at = 2; at + 1 < bytes.size; at += 2)
        *to++ = binary_byte(bytes.data + at);
    return to;
}
