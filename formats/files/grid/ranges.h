/* The byte ranges of a grid whose rows count, where some do not. */
#pragma once

#include "formats/files/grid/grid.h"

/* The rows that start in it. Both ends lie between rows. */
struct range {
    uint64_t begin, end;
};

/* `ranges` holds struct range, in order. Takes out what lies in `cuts`, which is alike. */
void ranges_cut(struct buffer *ranges, const struct buffer *cuts);
/* Ends the schema's syntax with these, in place of any that it has. */
int ranges_store(struct file_schema *file_schema, const struct buffer *ranges, struct error *err);
/* Whether the row at the offset counts. */
bool ranges_hold(const struct file_schema *file_schema, uint64_t offset);
/* Has `scan_rows` read just those parts of the split that the schema's ranges hold. */
int ranges_scan(struct scan *scan, int (*scan_rows)(struct scan *scan));
