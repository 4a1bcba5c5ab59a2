/*
 * The keys of a batch, as words to hash and compare. Each column gives a part of two words: short
 * text itself, a number, a time, or a long text's hash and size. Parts are equal just when
 * engine/values/key.h has their values as one key, but for long text, whose bytes must agree too.
 */
#pragma once

#include "engine/expr/eval.h"

/* The top byte of a part's second word. Below these it is the size of short text. */
enum part_tag { PART_LONG = 16, PART_DECIMAL, PART_TIME, PART_CLOCK, PART_DOUBLE, PART_MISSING };
enum { PART_BYTES = 16, TAG_SHIFT = 56 };
#define PART_INTEGER ((uint64_t)PART_DECIMAL << TAG_SHIFT)

struct key_part {
    uint64_t *low, *high;
    const char **texts; /* for the long ones; NULL if there are none */
    /* In a join: 0, or 1 and the decimal places of an untyped fraction. NULL if all are 0. */
    uint8_t *places;
};

struct hash_keys {
    uint32_t width, count;
    struct key_part *parts;
    uint64_t *hashes;
    bool has_long, has_missing, has_places;
    bool has_other_spellings; /* two rows with one key may print differently */
};

/*
 * `exprs` are for messages. With `for_join`, fractions go by value alone, and their places are
 * noted. False if memory runs out.
 */
bool hash_keys_make(struct hash_keys *keys, struct eval *eval, struct expr *const *exprs,
                    const struct columns *columns, bool for_join);

static inline size_t part_long_size(uint64_t high)
{
    return high >> TAG_SHIFT == PART_LONG ? (uint32_t)high : 0;
}

static inline bool hash_keys_miss(const struct hash_keys *keys, size_t row)
{
    bool is_missing = false;
    for (uint32_t part = 0; keys->has_missing && part < keys->width; part++)
        is_missing |= keys->parts[part].high[row] >> TAG_SHIFT == PART_MISSING;
    return is_missing;
}

static inline size_t hash_keys_long_bytes(const struct hash_keys *keys, size_t row)
{
    size_t bytes = 0;
    for (uint32_t part = 0; keys->has_long && part < keys->width; part++)
        bytes += part_long_size(keys->parts[part].high[row]);
    return bytes;
}

/* A long text has 16 bytes or more, so up to 32 are its first and last 16. */
ALWAYS_INLINE char *copy_long_text(char *to, const char *from, size_t size)
{
    if (size > 32)
        return mempcpy(to, from, size);
    memcpy(to, from, 16);
    return mempcpy(to + size - 16, from + size - 16, 16);
}

ALWAYS_INLINE bool long_texts_equal(const char *a, const char *b, size_t size)
{
    return size > 32 ? !memcmp(a, b, size)
                     : !memcmp(a, b, 16) && !memcmp(a + size - 16, b + size - 16, 16);
}

/* An entry starts with its parts, and has its long texts after `fixed_bytes`. Returns their end. */
ALWAYS_INLINE char *hash_keys_put(char *entry, size_t fixed_bytes, const struct hash_keys *keys,
                                  size_t row)
{
    char *to = entry + fixed_bytes;
    for (const struct key_part *part = keys->parts; part < keys->parts + keys->width; part++) {
        entry = store_u64(store_u64(entry, part->low[row]), part->high[row]);
        if (part->texts && part_long_size(part->high[row]))
            to = copy_long_text(to, part->texts[row], (uint32_t)part->high[row]);
    }
    return to;
}

ALWAYS_INLINE uint64_t hash_add_part(uint64_t hash, uint64_t low, uint64_t high)
{
    hash = (hash ^ low) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32 ^ high) * 0xd6e8feb86659fd93;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static inline uint64_t hash_of_entry(const char *entry, uint32_t width)
{
    uint64_t hash = 0;
    for (uint32_t part = 0; part < width; part++, entry += PART_BYTES)
        hash = hash_add_part(hash, load_u64(entry), load_u64(entry + 8));
    return hash;
}
