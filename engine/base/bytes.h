/* Borrowed text, and the unaligned loads and variable-length integers that encodings share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __typeof__(a) swapped = (a);                                                               \
        (a) = (b);                                                                                 \
        (b) = swapped;                                                                             \
    } while (0)
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "word-at-a-time code is little-endian");

typedef __int128 int128;
typedef unsigned __int128 uint128;

/* Arenas and buffers keep this many spare bytes at their end, so loops may move whole words. */
enum { SLACK_BYTES = 64, VARINT_MAX_BYTES = 10 };

struct text {
    const char *data;
    size_t size;
};

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline struct text text_between(const char *begin, const char *end)
{
    return (struct text){begin, (size_t)(end - begin)};
}

static inline bool text_equal(struct text a, struct text b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool text_is(struct text a, const char *string)
{
    return text_equal(a, text_of(string));
}

static inline int text_compare(struct text a, struct text b)
{
    size_t shared = MIN(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : COMPARE(a.size, b.size);
}

static inline bool is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

static inline bool text_has_digit(struct text text)
{
    for (size_t at = 0; at < text.size; at++)
        if (is_digit(text.data[at]))
            return true;
    return false;
}

static inline bool is_letter(char c)
{
    return (unsigned char)((c | 0x20) - 'a') < 26;
}

static inline bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* A NUL is among none. */
static inline bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static inline uint64_t load_u64(const void *from)
{
    uint64_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

static inline uint32_t load_u32(const void *from)
{
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

static inline uint16_t load_u16(const void *from)
{
    uint16_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

/* The first min(size, 8) bytes, the rest zero. Reads all 8. */
static inline uint64_t load_prefix(const void *from, size_t size)
{
    uint64_t keep = size >= 8 ? UINT64_MAX : ((uint64_t)1 << (size * 8)) - 1;
    return load_u64(from) & keep;
}

static inline char *store_u64(char *to, uint64_t word)
{
    memcpy(to, &word, sizeof word);
    return to + sizeof word;
}

static inline char *store_u32(char *to, uint32_t word)
{
    memcpy(to, &word, sizeof word);
    return to + sizeof word;
}

static inline char *store_u16(char *to, uint16_t word)
{
    memcpy(to, &word, sizeof word);
    return to + sizeof word;
}

/* memcpy between two places that both have slack. Returns the end of the copy. */
static inline char *copy_with_slack(char *to, const char *from, size_t size)
{
    if (LIKELY(size <= 32))
        memcpy(to, from, 32);
    else
        memcpy(to, from, size);
    return to + size;
}

/* The same, for what is mostly longer, but too short to be worth a call. */
static inline char *copy_in_lines(char *to, const char *from, size_t size)
{
    if (UNLIKELY(size > 4 * (size_t)SLACK_BYTES))
        return (char *)memcpy(to, from, size) + size;
    size_t at = 0;
    do
        memcpy(to + at, from + at, SLACK_BYTES);
    while ((at += SLACK_BYTES) < size);
    return to + size;
}

static inline char *varint_put(char *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *to++ = (char)(number | 0x80);
    *to++ = (char)number;
    return to;
}

/* For bytes that this program wrote: nothing is checked. */
static inline uint64_t varint_take(const char **from)
{
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        unsigned char byte = (unsigned char)*(*from)++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

/* Takes from the front of bytes that may be anything. NULL if there are too few. */
static inline const char *text_take(struct text *from, size_t size)
{
    if (size > from->size)
        return NULL;
    *from = (struct text){from->data + size, from->size - size};
    return from->data - size;
}

/* Takes one line and its end, which is LF, CR or both. */
static inline struct text text_take_line(struct text *from)
{
    size_t size = 0;
    while (size < from->size && from->data[size] != '\n' && from->data[size] != '\r')
        size++;
    struct text line = {text_take(from, size), size};
    text_take(from, from->size > 1 && !memcmp(from->data, "\r\n", 2) ? 2 : 1);
    return line;
}

/* False if it is cut short or too long. */
static inline bool text_take_varint(struct text *from, uint64_t *out)
{
    *out = 0;
    for (unsigned shift = 0; shift < 64 && from->size; shift += 7) {
        unsigned char byte = (unsigned char)*text_take(from, 1);
        *out |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}
