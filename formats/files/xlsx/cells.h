#pragma once

#include "formats/files/xlsx/rows.h"

/*
 * Sets `out` to the cell's value, with no dialect; one that cannot be read is a failed value. Its
 * bytes lie in the cell's, the arena or the sheet. Fails only if the workbook cannot be read.
 */
int cell_read(struct sheet *sheet, const struct written_cell *cell, struct value *out,
              struct arena *arena, struct error *err);

/* A column's letters, from 0. */
struct column_letters {
    char text[4];
};
struct column_letters column_letters(uint32_t column);

/* The serial number of 1970-01-01, where the first day is 1900-01-01. */
enum { SERIAL_OF_1970 = 25569 };
