/* The rows of a sheet's XML, with their cells as they are written. */
#pragma once

#include "formats/files/xlsx/markup.h"
#include "formats/files/xlsx/sheet.h"

enum cell_type { TYPE_NUMBER, TYPE_SHARED, TYPE_TEXT, TYPE_BOOL, TYPE_DATE, TYPE_UNKNOWN };

/* A cell that has a value, or a formula that should have one. */
struct written_cell {
    struct text text; /* its data is NULL if it has none */
    uint32_t column, style;
    uint8_t type;
    bool has_formula;
    bool is_as_written; /* its references have not been read */
};

struct sheet_rows {
    struct markup markup;
    /* The latest row. Its cells last until the next is read. */
    uint64_t offset;
    uint32_t number; /* from 1; 0 if it gives none, and that of the row before is not known */
    uint32_t cell_count;
    struct written_cell *cells; /* by ascending columns */
    bool was_irregular;

    bool has_ended;
    bool is_numbered; /* the number of the row before is known */
    uint32_t next_column;
    struct buffer room, runs;
    struct arena arena;
};

#define SCOPED_SHEET_ROWS __attribute__((cleanup(sheet_rows_free))) struct sheet_rows

struct sheet_rows sheet_rows_of(struct input *input, size_t block_bytes, struct error *err);
void sheet_rows_free(struct sheet_rows *rows);
/* Moves from the start of the sheet to its first row. */
int sheet_rows_begin(struct sheet_rows *rows);
/* To where a row starts or ends. `number` is that of the row before, or 0 if that is not known. */
void sheet_rows_seek(struct sheet_rows *rows, uint64_t offset, uint32_t number);
/* Moves on to where a row most likely starts. Returns 0 if none does before `end`. */
int sheet_rows_guess(struct sheet_rows *rows, uint64_t end);
/* Returns 1 for the next row, which may have no cells, or 0 past the last. */
int sheet_rows_next(struct sheet_rows *rows);
