/* Reads one leaf's chunk onwards, a batch of rows at a time, and passes over those not asked for.
 */
#pragma once

#include "engine/vectors/batch.h"
#include "formats/files/parquet/dictionary.h"
#include "formats/files/parquet/pages.h"

/* Set the first two, as for struct pages. The rest starts zeroed. */
struct leaf_reader {
    struct conversion conversion;
    struct pages pages;
    struct dictionary dictionary;
    uint64_t next_row;   /* in the row group */
    uint64_t chunk_left; /* entries past this page. An entry is a value or a null. */
    uint32_t page_left;
    struct runs repetition_runs, definition_runs;
    struct value_decoder decoder;
    /* Repetition levels that were decoded to find where a row ends. */
    uint8_t ahead[BATCH_ROWS];
    uint32_t ahead_at, ahead_count;

    /* The batch: an entry for each row, unless the leaf is repeated. */
    uint64_t first_row;
    uint32_t count, lasting_count; /* so many do not point into the page */
    bool has_codes, has_nulls;
    struct buffer words, sizes;
    struct buffer repetitions, definitions; /* bytes; the second only if it has nulls */
    struct arena arena;
};

/* `bytes` is as for pages_begin(). */
void leaf_begin(struct leaf_reader *self, const struct column_chunk *chunk, const char *bytes);
/* Makes these rows the batch. They are the batch already, or come after it. */
int leaf_read(struct leaf_reader *self, uint64_t first_row, uint32_t rows);
/* The values of some of the batch's entries, or with NULL of them all. */
const struct vector *leaf_load(struct leaf_reader *self, const struct selection *entries,
                               struct arena *arena);
void leaf_free(struct leaf_reader *self);
