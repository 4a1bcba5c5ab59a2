/* The first records of a file, as its likeliest separator divides them. */
#pragma once

#include "formats/files/csv/csv_grid.h"
#include "formats/files/grid/sample.h"

struct csv_sample {
    struct sample base;
    struct syntax syntax;
    const struct read_options *options;
    struct record records[SAMPLE_ROWS];
};

/* Where a sample is taken from, and what is known before. */
struct head {
    struct window window; /* at the first record, which is no comment */
    uint64_t end;
    const struct read_options *options;
    char given_separator, usual_separator; /* the first may be 0 */
    char comment;
    bool finds_titles;
};

/* The sample points into the window and the arena, which it empties first. */
int head_take_sample(struct head *head, struct csv_sample *out, struct arena *arena,
                     struct error *err);
/* Whether most rows have more fields than `width`, all of them empty. */
bool sample_trails_separators(struct sample *sample, uint32_t width);
/* Whether the header is one name short of every row, whose first fields all differ. */
bool sample_has_row_names(struct csv_sample *sample);
