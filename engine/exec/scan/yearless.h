/*
 * Under read:year=, times that have no year get one. The source's first such time is in that year,
 * and months before its month are in the next.
 */
#pragma once

#include "engine/exec/scan/table.h"

/* Sets table->columns.first_month. Files that filters rule out count too. */
int table_find_first_month(struct table *table, struct error *err);
