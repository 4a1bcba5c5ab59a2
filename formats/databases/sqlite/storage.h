/* Which of SQLite's five storage classes each value of a result gets. */
#pragma once

#include "engine/io/sink.h"

/* The type to declare for a column, so that it keeps its values as they are stored. */
const char *sqlite_declared_type(const struct summary *summary);
bool sqlite_stores_alike(const struct summary *a, const struct summary *b);

/* Each row of the result is missing, or an integer, a double, a string or bytes. */
const struct vector *sqlite_store(const struct vector *vector, uint32_t rows,
                                  const struct summary *summary, struct arena *arena);
