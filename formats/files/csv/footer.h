/* The rows at the end of a file that are not data. */
#pragma once

#include "formats/files/csv/syntax.h"

/* How many records that are not blank start at `offset` or later, counting no further than `most`.
 */
int footer_count_following(struct scan *scan, uint64_t offset, int most);
/*
 * Passes on a batch whose records end at `end_offset`, less any that read:footer= leaves out.
 * Without that setting, refuses a last row that looks like a spreadsheet's totals.
 */
int footer_emit(struct scan *scan, struct batch *batch, uint64_t end_offset);
