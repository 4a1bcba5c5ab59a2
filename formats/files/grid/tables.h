/* Several tables in one grid, each after a gap and with a header of its own. */
#pragma once

#include "formats/files/grid/sample.h"

/*
 * `first` has the first table's header. Sets `ranges` to the sections of the table with that number
 * from 1. Its first one starts with the header, and the others just past theirs.
 */
int tables_pick(struct grid *grid, struct sample *first, uint32_t number, struct buffer *ranges);
/* Fails with their list, and with `fault_offset` at the second, if several start before `end`. A
 * bad row within the first, at `first_bad`, may be what makes them seem so, and is left to the
 * scan. */
int tables_refuse_several(struct grid *grid, struct sample *first, uint64_t end, uint64_t first_bad,
                          uint64_t *fault_offset);

/* What follows a gap. */
struct section {
    enum { SECTION_GOES_ON, SECTION_REPEATS_HEADER, SECTION_IS_OTHER_TABLE } kind;
    struct grid_row header;
    char reason[256]; /* to refuse another table with */
};

/* For a scan that meets a gap. `offset` is that of the row after it. */
int tables_examine(struct grid *grid, const struct file_schema *file_schema, uint64_t offset,
                   struct section *out);
