/* Which of SQLite's five storage classes each value of a result gets. */
#pragma once

#include "engine/io/sink.h"

/* The type to declare for a column, so that it keeps its values as they are stored. */
const char *sqlite_declared_type(const struct summary *summary);

/* Each value is a missing one, an integer, a double, a string or bytes. */
typedef void sqlite_row_writer(const struct value *row, uint32_t width, struct buffer *part);

/* Does the encode of a sink that needs summaries. */
int sqlite_rows_store(const struct sink *sink, const struct cells *cells,
                      sqlite_row_writer *write_row, struct buffer *part, struct error *err);
