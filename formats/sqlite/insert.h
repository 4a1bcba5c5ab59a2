/*
 * Rows into a table, for a sink that needs summaries: sqlite_rows_encode() is its encode, and
 * sqlite_inserter_add() does its append. The caller owns the connection and the transaction.
 */
#pragma once

#include "formats/sqlite/database.h"
#include "formats/sqlite/storage.h"

int sqlite_rows_encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                       struct error *err);

struct sqlite_inserter;

/*
 * `names` are the table's columns, one for each of the sink's. `clause` follows the values, as in
 * "ON CONFLICT ...", and may be "". `label` starts each message, and outlasts the inserter.
 */
int sqlite_inserter_open(sqlite3 *db, const char *table, const char *const *names, uint32_t width,
                         const char *clause, const char *label, struct sqlite_inserter **out,
                         struct error *err);
/* All of the part's rows are in the table when this returns. */
int sqlite_inserter_add(struct sqlite_inserter *inserter, struct text part, struct error *err);
void sqlite_inserter_close(struct sqlite_inserter *inserter); /* accepts NULL */
