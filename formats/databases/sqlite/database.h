/* Connections and statements. A connection has no mutex: one thread uses it at a time. */
#pragma once

#include "engine/base/buffer.h"

#include <sqlite3.h>

/*
 * Opens `file` with the SQLITE_OPEN_ flags given. The connection waits a few seconds for a lock,
 * and stops working when its thread is cancelled. `label` starts each message.
 */
int sqlite_connect(const char *file, int flags, const char *label, sqlite3 **out,
                   struct error *err);

/* Sets the error from the connection's latest one, and returns its status. */
int sqlite_fail(sqlite3 *db, const char *label, struct error *err);
/* The errno that stands for the connection's latest error. */
int sqlite_errno(sqlite3 *db);

/* Runs a statement that gives one integer. False leaves the cause with the connection. */
bool sqlite_ask(sqlite3 *db, const char *sql, int64_t *out);

/* Appends a quoted identifier, and leaves a NUL just past the end. */
void sqlite_append_name(struct buffer *sql, const char *name);

static inline void sqlite_statement_drop(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}
#define SCOPED_STATEMENT __attribute__((cleanup(sqlite_statement_drop))) sqlite3_stmt
