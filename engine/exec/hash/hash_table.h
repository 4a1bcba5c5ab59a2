/*
 * The one hash table, for groups, distinct values, the first rows of keys, and joins. A bucket
 * holds an entry's address under 16 bits of its hash. An entry is its key's parts, then its user's
 * bytes, then its long texts. A batch is looked up in short loops, so that its cache misses
 * overlap.
 *
 * A table either grows on one thread and owns its entries; or has its size set once, and is filled
 * side by side with entries that lie elsewhere. If those have one whole number from a narrow range
 * as their key, it indexes the buckets, and nothing is hashed or compared.
 */
#pragma once

#include "engine/exec/hash/keys.h"

/* Starts zeroed, but for the first two. */
struct hash_table {
    uint32_t width;       /* parts in a key */
    uint32_t fixed_bytes; /* of an entry, with its parts but without its long texts */
    uint64_t *buckets;
    uint64_t size; /* a power of two, unless it is direct */
    bool is_direct;
    int64_t least; /* the key of a direct table's first bucket */
    /* For one that grows. */
    struct buffer entries; /* char *, in the order added */
    struct arena arena;
};

static inline size_t hash_table_count(const struct hash_table *table)
{
    return BUFFER_COUNT(&table->entries, char *);
}

static inline char *hash_table_entry(const struct hash_table *table, size_t place)
{
    return BUFFER_ITEMS(&table->entries, char *)[place];
}

static inline size_t hash_table_bytes(const struct hash_table *table)
{
    /* Buckets that it kept when it was cleared do not count. */
    return 4 * table->entries.size + table->arena.used_bytes;
}

/* Sets out[i] to the entry of rows[i], or NULL. */
void hash_table_find(const struct hash_table *table, const struct hash_keys *keys,
                     struct selection rows, char **out);
/*
 * Sets out[i] for every row, adding zeroed entries for new keys. The rows that brought those go to
 * `added`, in order. Returns how many they are, or -1 if memory runs out.
 */
int hash_table_add(struct hash_table *table, const struct hash_keys *keys, char **out,
                   uint16_t *added);
/* Keeps the memory. */
void hash_table_clear(struct hash_table *table);
void hash_table_free(struct hash_table *table);

/* What is known of the keys that a table is to hold. Starts zeroed. */
struct key_summary {
    uint64_t count;
    int64_t least, greatest;
    bool has_others; /* than one whole number */
};

static inline void key_summary_unite(struct key_summary *into, const struct key_summary *more)
{
    if (!more->count)
        return;
    into->least = into->count ? MIN(into->least, more->least) : more->least;
    into->greatest = into->count ? MAX(into->greatest, more->greatest) : more->greatest;
    into->has_others |= more->has_others;
    into->count += more->count;
}

/* How many buckets hash_table_reserve() would make. */
uint64_t hash_table_size_for(const struct key_summary *summary);
bool hash_table_reserve(struct hash_table *table, const struct key_summary *summary);
/*
 * Makes each entry the one that its key finds, and sets earlier[i] to the one that it replaces, or
 * NULL. Threads may do this side by side, if no two of them have the same key.
 */
void hash_table_place(struct hash_table *table, char *const *entries, uint32_t count,
                      uint64_t *hashes, char **earlier);
