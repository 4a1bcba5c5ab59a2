/*
 * An array in front of a hash table, for keys that are dictionary codes or whole numbers from a
 * narrow range. It remembers the entry that each such key has found, so only a key's first row is
 * hashed. The table stays the one place that says which keys are equal.
 */
#pragma once

#include "engine/vectors/vector.h"

enum { MOST_INDEXED_KEYS = 4 };

/*
 * What a key column's places stand for: the codes of one dictionary, or numbers from `least` on. No
 * row has that very number, so its place is the missing value's.
 */
struct key_axis {
    uint64_t dictionary_id;
    int64_t least;
    uint32_t size;
};

/* Starts zeroed. */
struct key_index {
    struct key_axis axes[MOST_INDEXED_KEYS];
    char **entries;
    uint32_t size, capacity;
    uint64_t rows_served; /* since it was last emptied */
    uint32_t batches_off; /* for which it stays unused, having been of little use */
};

struct key_lookup {
    /* Sets each row's entry in the table, adding those that are new. Keys with no items mean that
     * memory ran out. */
    int (*find)(struct key_lookup *lookup, const struct columns *keys, char **entries);
    size_t table_bytes; /* that the table may take */
    struct arena *arena;
    /* Set by the lookup: each row's place in the index. NULL if the keys did not suit. */
    const uint32_t *places;
};

/* Sets each row's entry, and gives `find` only the rows that the index does not know. */
int key_index_find(struct key_index *self, struct key_lookup *lookup, const struct columns *keys,
                   char **entries);
/* For when the table's entries are gone. */
void key_index_clear(struct key_index *self);
void key_index_free(struct key_index *self);
