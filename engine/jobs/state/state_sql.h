/* Statements on the state database, for the files that keep its tables. */
#pragma once

#include "engine/jobs/state/state_db.h"

#include <sqlite3.h>

#define STATE_DB_WAY_OUT                                                                           \
    "put back a copy, with its -wal file if it has one. Without a copy, move ledger.sqlite* and "  \
    "outputs/ out of that folder and `rerun` each job, which repeats its appends"

struct state_db {
    struct path folder;
    pthread_mutex_t lock; /* held from begin to commit, and for a read */
    sqlite3 *database;
    const char *changed_job; /* by the transaction under way, or NULL */
    bool met_damage;         /* it was the cause of the latest failure */
};

static inline void statement_drop(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}
#define SCOPED_STATEMENT __attribute__((cleanup(statement_drop))) sqlite3_stmt

static inline void state_db_unlock(struct state_db *const *state_db)
{
    pthread_mutex_unlock(&(*state_db)->lock);
}
/* For a read: holds the lock until the end of the block. */
#define HOLD_STATE_DB(of)                                                                          \
    __attribute__((cleanup(state_db_unlock))) struct state_db *const held = (of);                  \
    pthread_mutex_lock(&held->lock)

/* These do nothing once `err` is set. */
void state_sql_execute(struct state_db *state_db, const char *sql, struct error *err);
/* `types` has a letter for each argument: Text, Int, Long, Bytes as a struct text, or Key by its
 * address. */
sqlite3_stmt *state_sql_prepare(struct state_db *state_db, struct error *err, const char *sql,
                                const char *types, ...);
/* Whether there is a row. */
bool state_sql_step(struct state_db *state_db, sqlite3_stmt *statement, struct error *err);
/* Appends each row's first column, as const char *. */
int state_sql_list_texts(struct state_db *state_db, sqlite3_stmt *statement, struct arena *arena,
                         struct buffer *texts, struct error *err);
/* Runs the statement and finalizes it. */
void state_sql_change(struct state_db *state_db, sqlite3_stmt *statement, struct error *err);

/* A row's columns, taken from left to right. */
struct row {
    sqlite3_stmt *statement;
    int column;
};

const char *row_take_text(struct row *row);
struct text row_take_bytes(struct row *row);
int64_t row_take_number(struct row *row);
struct cache_key row_take_key(struct row *row);
struct id row_take_id(struct row *row);
