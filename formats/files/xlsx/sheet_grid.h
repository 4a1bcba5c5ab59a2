/* A sheet as a grid, and what its probe settles. */
#pragma once

#include "formats/files/grid/sample.h"
#include "formats/files/xlsx/cells.h"

/* In a schema, any ranges follow it. */
struct sheet_syntax {
    struct layout layout;
    /* The caches know a sheet by its own bytes, but its values depend on other parts too. */
    struct identity workbook;
    uint64_t header_end, first_name_hash;
    uint32_t header_number, name_count;
    uint64_t first_column;
};

static inline const struct sheet_syntax *sheet_syntax_of(const struct file_schema *file_schema)
{
    return (const void *)file_schema->syntax.data;
}

struct sheet_grid {
    struct grid base;
    struct sheet *sheet;
    const struct read_options *options;
    struct sheet_rows rows; /* the owner frees them */
    /* The latest rows. A gap shows only in the numbers, so a seek must restore the number. */
    struct {
        uint64_t end;
        uint32_t number;
    } recent[2 * SAMPLE_ROWS];
    size_t row_count;
};

struct sheet_grid sheet_grid_of(struct sheet *sheet, struct input *input,
                                const struct read_options *options, struct error *err);
/* As cell_read(), but a word of read:null= is missing. */
int sheet_grid_read_cell(const struct sheet_grid *grid, const struct written_cell *cell,
                         struct value *out, struct arena *arena);
/* Fits struct format. */
int sheet_renumber(struct input *input, uint64_t from, uint64_t to, uint64_t *number,
                   struct error *err);
int sheet_scan(struct scan *scan);
