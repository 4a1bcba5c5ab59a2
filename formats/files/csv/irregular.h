#pragma once

#include "formats/files/csv/record.h"

/* The result for a record too long to be worth reading on a guess. */
enum { GUESS_ABANDONED = 2 };

/* Reads the one record at the window's offset through libcsv, and moves past it. */
int irregular_read(struct scan *scan, struct window *window);
