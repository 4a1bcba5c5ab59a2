/*
 * Numbers distinct byte strings 0, 1, 2, ... in the order first seen. A zeroed table is ready.
 * Keys are copied in, and must be followed by readable slack. Lookups may run side by side.
 */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/buffer.h"

#define KEY_ABSENT UINT32_MAX
#define KEY_FIRST_FACTOR 0x9e3779b97f4a7c15
#define KEY_SECOND_FACTOR 0xd6e8feb86659fd93
enum { KEY_INLINE_BYTES = 16, KEY_ROTATION_BITS = 35 };

/* A short key is held in `words`; a longer one has its hash and its address there. */
struct key_entry {
    uint64_t words[2];
    uint32_t size;
    uint32_t hash;
};

struct key_table {
    uint32_t *buckets; /* id + 1, or 0 if free */
    uint32_t mask, count;
    struct buffer entries;
    struct arena long_keys;
};

#define SCOPED_KEY_TABLE __attribute__((cleanup(key_table_free))) struct key_table

uint64_t key_hash_long(struct text key);
uint32_t key_table_insert(struct key_table *table, struct text key, struct key_entry entry);

ALWAYS_INLINE struct key_entry key_entry_of(struct text key)
{
    struct key_entry entry = {.size = (uint32_t)key.size};
    if (LIKELY(key.size <= KEY_INLINE_BYTES)) {
        /* A window onto this gives the mask for any size without a branch. */
        static const uint64_t window[4] = {UINT64_MAX, UINT64_MAX, 0, 0};
        const char *mask = (const char *)window + KEY_INLINE_BYTES - key.size;
        entry.words[0] = load_u64(key.data) & load_u64(mask);
        __asm__("" : "+r"(entry.words[0])); /* or the compiler goes through a vector, slowly */
        entry.words[1] = load_u64(key.data + 8) & load_u64(mask + 8);
    } else {
        entry.words[0] = key_hash_long(key);
    }
    /* A product's top bytes depend on all of its factor, so they are swapped to the bottom. */
    uint64_t rotated =
        entry.words[1] << KEY_ROTATION_BITS | entry.words[1] >> (64 - KEY_ROTATION_BITS);
    entry.hash = (uint32_t)__builtin_bswap64(entry.words[0] * KEY_FIRST_FACTOR +
                                             rotated * KEY_SECOND_FACTOR);
    return entry;
}

static inline struct text key_table_key(const struct key_table *table, uint32_t id)
{
    const struct key_entry *entry = BUFFER_ITEMS(&table->entries, struct key_entry) + id;
    const char *data = (const char *)entry->words;
    if (entry->size > KEY_INLINE_BYTES)
        memcpy(&data, &entry->words[1], sizeof data);
    return (struct text){data, entry->size};
}

ALWAYS_INLINE uint32_t key_table_probe(const struct key_table *table, struct text key,
                                       struct key_entry wanted)
{
    if (UNLIKELY(!table->buckets))
        return KEY_ABSENT;
    for (uint32_t at = wanted.hash;; at++) {
        uint32_t id = table->buckets[at & table->mask] - 1;
        if (id == KEY_ABSENT)
            return id;
        const struct key_entry *entry = BUFFER_ITEMS(&table->entries, struct key_entry) + id;
        if (entry->words[0] == wanted.words[0] && entry->size == wanted.size &&
            (key.size <= KEY_INLINE_BYTES ? entry->words[1] == wanted.words[1]
                                          : text_equal(key_table_key(table, id), key)))
            return id;
    }
}

ALWAYS_INLINE uint32_t key_table_find(const struct key_table *table, struct text key)
{
    return key_table_probe(table, key, key_entry_of(key));
}

/* The key's id, which is the former `count` if it is new. KEY_ABSENT when memory runs out. */
ALWAYS_INLINE uint32_t key_table_add(struct key_table *table, struct text key)
{
    struct key_entry entry = key_entry_of(key);
    uint32_t id = key_table_probe(table, key, entry);
    return LIKELY(id != KEY_ABSENT) ? id : key_table_insert(table, key, entry);
}

void key_table_free(struct key_table *table);
