/* The records that the vector scanner passes on, and the lines that are no records. */
#pragma once

#include "engine/io/row_buffer.h"
#include "formats/files/csv/csv_grid.h"

/* The result for a record too long to be worth reading on a guess. */
enum { GUESS_ABANDONED = 2 };

struct irregular {
    struct scan *scan;
    const struct syntax *syntax;
    uint64_t measures;      /* as in struct table_shape */
    struct row_buffer rows; /* made when first needed */
    uint64_t rows_end;
    struct csv_grid ahead;
    bool has_met_end; /* so that lines added to the file may change what an earlier one is */
};

struct irregular irregular_of(struct scan *scan);
/* Reads the window's next record, and any like it that are at hand, and moves past them. */
int irregular_read(struct irregular *self, struct window *window);
/* False if a glance shows that the empty line of `size` bytes at the offset can just be passed. */
bool irregular_gap_matters(const struct irregular *self, const struct window *window, size_t size);
void irregular_free(struct irregular *self);
