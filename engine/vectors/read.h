/*
 * Reads a vector of text as numbers or as times, where it is spelled in the usual ways. Any other
 * text stays as it is, in an odd row, and a vector that is not text is returned as it is.
 */
#pragma once

#include "engine/vectors/vector.h"

/* Of 2026-01-05 and of 2026-01-05T10:00:00. */
enum { DATE_BYTES = 10, TIME_BYTES = 19 };

/* An optional minus, then up to 18 digits with no spare zero in front and at most one mark. */
const struct vector *vector_read_numbers(const struct vector *text, uint32_t count,
                                         struct arena *arena);
/* ISO 8601: all dates or all times, as the first row is. */
const struct vector *vector_read_times(const struct vector *text, uint32_t count,
                                       struct arena *arena);
/* Whichever of those the first rows look like, or neither. */
const struct vector *vector_read_measures(const struct vector *text, uint32_t count,
                                          struct arena *arena);
