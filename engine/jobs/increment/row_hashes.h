/* Telling stored rows apart by a hash of each, in order. */
#pragma once

#include "engine/jobs/runner/runner.h"

struct row_identity {
    const char *const *columns; /* or NULL for all */
    uint32_t count;
    bool has_columns; /* set if the rows have all those, so that they were used */
};

/* Appends a uint64_t for each row of the stage's query, as the work's edits make it. */
int row_hashes_take(struct work *work, struct row_identity *identity, struct buffer *out,
                    struct error *err);
void row_hashes_sort(struct buffer *hashes);
/*
 * Appends a byte for each of `hashes`: whether `sorted` lacks it, where each of those accounts for
 * one. Returns how many that is so of.
 */
size_t row_hashes_find_unknown(const struct buffer *hashes, struct text sorted, struct buffer *out);
/* Makes a file of those rows of the same query whose byte is set. */
int rows_write_picked(struct work *work, struct text picks, const char *file, struct error *err);
