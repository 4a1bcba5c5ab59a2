/* The rows at the end of a file that are not data. */
#pragma once

#include "formats/files/csv/syntax.h"

/* How many the scan is to leave out. Where a file has ranges, those end before its footer. */
static inline int footer_rows(const struct scan *scan)
{
    return layout_of(scan->file_schema)->range_count ? 0 : MAX(scan->options->footer, 0);
}

/* Returns 1 if the record at `offset`, which is not blank, is one of them. */
int footer_holds(struct scan *scan, uint64_t offset);
/* Passes on a batch whose records end at `end_offset`, less those. Without any, as totals_emit().
 */
int footer_emit(struct scan *scan, struct batch *batch, struct grid *ahead, uint64_t end_offset);
