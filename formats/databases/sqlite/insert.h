/* Rows into a table. The caller owns the connection and the transaction. */
#pragma once

#include "formats/databases/sqlite/database.h"
#include "formats/databases/sqlite/storage.h"

struct sqlite_inserter;

/* `label` starts each message, and outlasts the inserter. */
int sqlite_inserter_open(sqlite3 *db, const char *table, const char *const *names, uint32_t width,
                         const char *label, struct sqlite_inserter **out, struct error *err);
/* Inserts rows of the values that sql_append_bound() encodes. */
int sqlite_inserter_add(struct sqlite_inserter *inserter, struct text part, struct error *err);
void sqlite_inserter_close(struct sqlite_inserter *inserter); /* accepts NULL */
