/*
 * Under read:year=, times that have no year get one. The source's first such time is in that year,
 * and months before its month are in the next.
 */
#pragma once

#include "engine/exec/scan/table.h"

/* Sets table->columns.first_month. Files that filters rule out count too. */
int table_find_first_month(struct table *table, struct error *err);
/* The vector, with times in place of text such as Jan 30 23:59:01. */
const struct vector *yearless_to_times(const struct table *table, const struct vector *vector,
                                       uint32_t count, struct arena *arena);
