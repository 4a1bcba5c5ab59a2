/* Takes text apart from the front, and reads nothing past its end. For use within engine/values. */
#pragma once

#include "engine/base/utf8.h"

struct reader {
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

static inline struct reader reader_of(struct text text)
{
    return (struct reader){text.data, text.data + text.size};
}

static inline size_t reader_left(const struct reader *reader)
{
    return (size_t)(reader->end - reader->at);
}

static inline bool take(struct reader *reader, char wanted)
{
    bool found = reader->at < reader->end && *reader->at == wanted;
    reader->at += found;
    return found;
}

/* `word` is in lower case, and matches any. */
ALWAYS_INLINE bool take_word(struct reader *reader, const char *word)
{
    size_t size = strlen(word);
    if (reader_left(reader) < size)
        return false;
    for (size_t i = 0; i < size; i++)
        if ((reader->at[i] | (is_letter(word[i]) ? 0x20 : 0)) != word[i])
            return false;
    reader->at += size;
    return true;
}

/* Returns how many digits there were. */
static inline int take_digits(struct reader *reader, int most, int *out)
{
    int count = 0, number = 0;
    for (; count < most && reader->at < reader->end && is_digit(*reader->at); count++)
        number = number * 10 + (*reader->at++ - '0');
    *out = number;
    return count;
}

ALWAYS_INLINE bool text_is_word(struct text text, const char *word)
{
    struct reader reader = reader_of(text);
    return text.size == strlen(word) && take_word(&reader, word);
}
