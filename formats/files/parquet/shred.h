/* Takes a column's values apart into the entries of its leaves. */
#pragma once

#include "engine/vectors/vector.h"
#include "formats/files/parquet/entries.h"

/* Set the first three; the rest starts zeroed. */
struct shredder {
    const struct schema *schema;
    uint64_t *row_bytes; /* gets what each row takes, in a way that no batch's bounds change */
    struct error *err;
    struct buffer leaves; /* struct entry_buffers, for the column at hand */
    const struct node *column;
    uint32_t row;
    struct arena arena;
};

/* Appends the encoded entries of each of the column's leaves. */
int shred_column(struct shredder *self, const struct node *column, const struct vector *vector,
                 uint32_t rows, struct buffer *out);
void shredder_free(struct shredder *self);
