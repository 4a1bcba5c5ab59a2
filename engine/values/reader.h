/* Takes text apart from the front, and reads nothing past its end. */
#pragma once

#include "engine/base/utf8.h"

struct text_cursor {
    const char *at, *end;
};

/* utf8_trim(), with no call for text that has nothing to trim. */
ALWAYS_INLINE struct text text_trimmed(struct text text)
{
    if (!text.size)
        return text;
    uint8_t first = (uint8_t)text.data[0], last = (uint8_t)text.data[text.size - 1];
    return LIKELY(first > ' ' && last > ' ' && first != 0xc2 && last != 0xa0) ? text
                                                                              : utf8_trim(text);
}

static inline struct text_cursor cursor_of(struct text text)
{
    return (struct text_cursor){text.data, text.data + text.size};
}

static inline size_t cursor_left(const struct text_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline bool take(struct text_cursor *cursor, char wanted)
{
    bool found = cursor->at < cursor->end && *cursor->at == wanted;
    cursor->at += found;
    return found;
}

/* `word` is in lower case, and matches any. */
ALWAYS_INLINE bool take_word(struct text_cursor *cursor, const char *word)
{
    size_t size = strlen(word);
    if (cursor_left(cursor) < size)
        return false;
    for (size_t i = 0; i < size; i++)
        if ((cursor->at[i] | (is_letter(word[i]) ? 0x20 : 0)) != word[i])
            return false;
    cursor->at += size;
    return true;
}

/* Returns how many digits there were. */
static inline int take_digits(struct text_cursor *cursor, int most, int *out)
{
    int count = 0, number = 0;
    for (; count < most && cursor->at < cursor->end && is_digit(*cursor->at); count++)
        number = number * 10 + (*cursor->at++ - '0');
    *out = number;
    return count;
}

ALWAYS_INLINE bool text_is_word(struct text text, const char *word)
{
    struct text_cursor cursor = cursor_of(text);
    return text.size == strlen(word) && take_word(&cursor, word);
}
