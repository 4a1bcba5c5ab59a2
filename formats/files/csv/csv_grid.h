/* Delimited text as a grid. */
#pragma once

#include "formats/files/csv/record.h"

struct csv_grid {
    struct grid base;
    const struct syntax *syntax;
    const struct read_options *options;
    struct window window; /* the owner frees it */
};

struct csv_grid csv_grid_of(struct input *input, const struct syntax *syntax,
                            const struct read_options *options, struct error *err);
/* Whether the record sets apart what lies above and below it. */
bool record_is_gap(const struct record *record, const struct syntax *syntax);
/* The row of a record at `offset`, with no cells. */
struct grid_row grid_row_of(const struct record *record, uint64_t offset, bool after_gap);
