/* Settles a grid's layout and columns: the part of a probe that all grids share. */
#pragma once

#include "formats/files/grid/ranges.h"
#include "formats/files/grid/sample.h"

#define GRID_SETTINGS                                                                              \
    (SETTING(HEADER) | SETTING(SKIP) | SETTING(UNITS) | SETTING(TABLE) | SETTING(TOTALS) |         \
     SETTING(FOOTER) | SETTING(BLANK) | SETTING(REPEATS) | SETTING(NULL))

struct grid_probe {
    struct input *input;
    const struct read_options *options;
    struct file_schema *file_schema;
    struct grid *grid;
    struct sample *sample; /* has a row, and its header has been found */
    uint64_t start;        /* where the sample's search began */
    uint64_t head_bytes;
    struct table_shape shape; /* is set before the syntax is written */
    unsigned usual_mark;      /* as for dialect_settle() */

    /* Takes the sample again, from a table's first section. */
    int (*resample)(struct grid_probe *probe, struct range section);
    /* Completes the layout, appends the syntax that starts with it, and sets the header's cells. */
    int (*write_syntax)(struct grid_probe *probe, struct layout *layout, struct grid_row *header);
    int (*scan)(struct scan *scan);
};

/* `offset` is as for a format's probe. The error is the grid's. */
int grid_probe(struct grid_probe *probe, uint64_t *offset);
/* Appends the facts for the plan, each after a comma. */
void layout_describe(const struct layout *layout, struct buffer *out);
