/* Some rows of a grid, and which of them are titles, names and units. */
#pragma once

#include "formats/files/grid/grid.h"

enum { SAMPLE_ROWS = 48 };

struct sample {
    struct arena *arena;
    /* Optional: makes a row's cells when they are first needed. */
    const struct value *(*split)(struct sample *sample, uint32_t row);
    struct grid_row rows[SAMPLE_ROWS];
    uint32_t count;
    uint32_t usual_fields;
    uint32_t header;  /* the first row that is no title */
    bool is_complete; /* more text would not change it */
};

/* Takes the grid's next rows that start before `end`; with `until_gap`, none past a gap. */
int sample_read(struct sample *sample, struct grid *grid, uint64_t end, bool until_gap,
                struct arena *arena);
/* Call once the rows are there. With `finds_titles` false, the first row is the header. */
void sample_find_header(struct sample *sample, bool finds_titles);
/* Sets whether the layout has a header, by the user's word or else by the rows. */
int sample_settle_header(struct sample *sample, const struct read_options *options,
                         struct layout *layout, struct error *err);
/* How many rows below the header have text where all the others have numbers or times. */
uint32_t sample_count_units(struct sample *sample);
struct table_shape sample_shape(struct sample *sample);
/* For rows that follow a gap: whether they have a header of their own. */
bool sample_starts_table(struct sample *sample, const struct table_shape *above);
/* Whether its rows could be the title of a table with so many fields. */
bool sample_is_title(struct sample *sample, uint32_t fields);

/* NULL for a row that cannot be split. */
const struct value *sample_cells(struct sample *sample, uint32_t row);
struct text sample_text(struct sample *sample, uint32_t row, uint32_t column);
enum cell_kind sample_kind(struct sample *sample, uint32_t row, uint32_t column);
uint32_t sample_rows_with_fields(const struct sample *sample, uint32_t fields);

/* How a row's cells compare with the numbers and times below them. */
struct row_votes {
    uint32_t names; /* unlike them */
    uint32_t data;  /* like them */
    uint32_t markers;
    bool has_time;
};

struct row_votes sample_vote(struct sample *sample, uint32_t row);
