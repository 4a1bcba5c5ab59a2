/*
 * A grid is rows of cells as people lay them out, in delimited text or on a sheet: with titles,
 * units, totals and perhaps several tables. The rules for those see a file through this.
 */
#pragma once

#include "engine/io/format.h"

struct grid_row {
    uint64_t offset, end;
    uint32_t fields;
    uint32_t cell_count;       /* any further fields are empty */
    const struct value *cells; /* NULL if they were not asked for, or cannot be told apart */
    bool is_broken;
    bool after_gap; /* a blank row or a comment lies just before it */
};

struct grid {
    struct error *err;
    bool is_ragged; /* a row has no width of its own, but ends with its last value */
    /* Returns 1 for the next row that is no gap, or 0. With an arena, it puts the cells there. */
    int (*next)(struct grid *grid, struct grid_row *out, struct arena *arena);
    /* To the offset or the end of a row. */
    void (*seek)(struct grid *grid, uint64_t offset);
    /* The number by which a person finds the row. */
    int (*number)(struct grid *grid, uint64_t offset, uint64_t *out);
};

enum { SHAPE_COLUMNS = 64 };

/* What tells a table from the next one. */
struct table_shape {
    uint64_t header_hash;
    uint64_t measures; /* a bit for each of the first columns that holds numbers or times */
    uint32_t fields;
};

/* What was settled about a grid. It is part of its format's syntax, and so is compared as bytes. */
struct layout {
    uint64_t header_hash; /* as in struct table_shape */
    uint32_t header_fields;
    uint32_t width; /* columns */
    uint32_t title_rows, units_rows, totals_rows;
    uint32_t table;       /* from 1, if one was picked */
    uint32_t range_count; /* of byte ranges that end the syntax; with none, all rows count */
    bool has_header;
    bool has_measures;
    bool header_is_no_data; /* some column of numbers or times has a word for its name */
    bool checks_tables;     /* the scan looks out for another table */
    bool checks_last_rows;  /* and for totals at the end */
};

static inline struct layout *layout_of(const struct file_schema *file_schema)
{
    return (struct layout *)(void *)file_schema->syntax.data;
}

/* As in struct table_shape. Files that differ only in that share their syntax. */
uint64_t layout_measures(const struct file_schema *file_schema);

#define SAME_AS_HEADER                                                                             \
    "the row is the same as the header; read:repeats=skip leaves such rows out, and "              \
    "read:repeats=keep keeps them"

/* Tables joined end to end repeat their header. In a lone column of words it is taken for data. */
static inline enum line_choice layout_on_repeat(const struct layout *layout,
                                                const struct read_options *options)
{
    return options->repeats            ? options->repeats
           : layout->header_is_no_data ? LINES_SKIP
           : layout->width == 1        ? LINES_KEEP
                                       : LINES_OPEN;
}

/* What can be neither a name nor a measure, such as a truth value, counts as empty. */
enum cell_kind { CELL_EMPTY, CELL_MARKER, CELL_WORDS, CELL_NUMBER, CELL_TIME };

enum cell_kind cell_kind_of(struct value cell, struct arena *arena);
/* As it prints, trimmed. */
struct text cell_text_of(struct value cell, struct arena *arena);
/* Adds the next column. One with no name is called by its number, as c3 is. */
int grid_name_column(struct names *columns, struct text name, struct error *err);
/* Equal for rows that have the same texts, whatever empty cells lie around them. */
uint64_t cells_hash(const struct value *cells, uint32_t count, struct arena *arena);
