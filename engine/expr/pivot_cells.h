/*
 * One row of a pivot, between its grouping and its columns: the number of its cells, a struct
 * cell_place for each in the order of their labels, and their encoded values.
 */
#pragma once

#include <stdint.h>

struct cell_place {
    uint32_t label;
    uint32_t offset; /* from the start of the row */
};
