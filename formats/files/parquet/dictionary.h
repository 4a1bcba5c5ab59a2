/* The dictionary of a column chunk, and the vectors that codes stand for. */
#pragma once

#include "formats/files/parquet/convert.h"

/* Starts zeroed. Its values are followed by one more, which is the null that a code may stand for.
 */
struct dictionary {
    struct arena arena;
    struct buffer page;
    struct stored_values values; /* NULL if the chunk has none */
    uint32_t count;
    /* Made at the first need. Without and with that null. */
    const struct vector *entries[2];
    bool has_met_null;
    uint64_t id;
    uint32_t longest;
};

/* Forgets the one that it has. */
void dictionary_clear(struct dictionary *self);
/* Reads a page that lies in `page`. False if it is damaged, or if the arena has failed. */
bool dictionary_read(struct dictionary *self, const struct node *leaf, struct text bytes,
                     uint32_t count);
/* Replaces codes with their values. */
void dictionary_expand(const struct dictionary *self, struct stored_values codes, size_t count);
/* `flags` are as for leaf_convert(). */
const struct vector *dictionary_look_up(struct dictionary *self,
                                        const struct conversion *conversion, const int64_t *codes,
                                        const uint8_t *flags, uint32_t count, struct arena *arena);
void dictionary_free(struct dictionary *self);
