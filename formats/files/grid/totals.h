/* Rows of totals: their label is empty or a word for total, and their numbers are sums. */
#pragma once

#include "engine/values/dialect.h"
#include "formats/files/grid/ranges.h"

#define TOTALS_WAYS_OUT "read:totals=skip leaves totals out, and read:totals=keep keeps them"

/* Whether the batch has a row that calls for totals_find(). */
bool totals_may_be_in(struct batch *batch, uint32_t width, const struct dialect_votes *votes,
                      struct arena *arena);

/* Starts zeroed. */
struct totals {
    struct buffer rows; /* struct range, for each. Notes at the very end go with the last. */
    bool is_only_last_row;
};

/*
 * Finds them in the split of `scan`, whose callbacks it sets. `is_whole` says that the split holds
 * all of the table.
 */
int totals_find(const struct scan *scan, int (*scan_rows)(struct scan *scan), bool is_whole,
                struct totals *out, uint64_t *fault_offset);

/*
 * For a file whose sums were not checked: passes on a batch whose rows end at `end_offset`, but
 * refuses a row that is labelled as totals, if only notes follow it.
 */
int totals_emit(struct scan *scan, struct batch *batch, struct grid *ahead, uint64_t end_offset);
/* The reason to refuse the first of them with. */
const char *totals_reason(bool is_last_row);
