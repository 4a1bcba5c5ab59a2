#include "engine/jobs/state/state_sql.h"

#include <stdarg.h>

static void fail(struct state_db *state_db, struct error *err)
{
    int code = sqlite3_errcode(state_db->database);
    state_db->met_damage = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    error_record(err,
                 code == SQLITE_FULL    ? ENOSPC
                 : code == SQLITE_NOMEM ? ENOMEM
                                        : EIO,
                 "could not use the jobs' state in %s: %s%s",
                 sqlite3_db_filename(state_db->database, "main"),
                 sqlite3_errmsg(state_db->database),
                 state_db->met_damage ? "; " STATE_DB_WAY_OUT : "");
}

void state_sql_execute(struct state_db *state_db, const char *sql, struct error *err)
{
    if (!err->code && sqlite3_exec(state_db->database, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail(state_db, err);
}

static void bind_bytes(sqlite3_stmt *statement, int place, struct text bytes)
{
    sqlite3_bind_blob64(statement, place, bytes.size ? bytes.data : "", bytes.size, SQLITE_STATIC);
}

sqlite3_stmt *state_sql_prepare(struct state_db *state_db, struct error *err, const char *sql,
                                const char *types, ...)
{
    sqlite3_stmt *statement = NULL;
    if (!err->code &&
        sqlite3_prepare_v2(state_db->database, sql, -1, &statement, NULL) != SQLITE_OK)
        fail(state_db, err);
    va_list args;
    va_start(args, types);
    for (int place = 1; statement && *types; types++, place++) {
        if (*types == 'T')
            sqlite3_bind_text(statement, place, va_arg(args, const char *), -1, SQLITE_STATIC);
        else if (*types == 'B')
            bind_bytes(statement, place, va_arg(args, struct text));
        else if (*types == 'K')
            sqlite3_bind_blob(statement, place, va_arg(args, const struct cache_key *),
                              sizeof(struct cache_key), SQLITE_STATIC);
        else
            sqlite3_bind_int64(statement, place,
                               *types == 'I' ? va_arg(args, int) : va_arg(args, int64_t));
    }
    va_end(args);
    return statement;
}

bool state_sql_step(struct state_db *state_db, sqlite3_stmt *statement, struct error *err)
{
    int status = err->code ? SQLITE_DONE : sqlite3_step(statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        fail(state_db, err);
    return status == SQLITE_ROW;
}

int state_sql_list_texts(struct state_db *state_db, sqlite3_stmt *statement, struct arena *arena,
                         struct buffer *texts, struct error *err)
{
    while (state_sql_step(state_db, statement, err)) {
        const char *text = arena_copy(arena, text_of(row_take_text(&(struct row){statement, 0})));
        buffer_append(texts, &text, sizeof text);
    }
    if (arena->failed || texts->failed)
        return error_no_memory(err);
    return err->code ? error_status(err) : 0;
}

void state_sql_change(struct state_db *state_db, sqlite3_stmt *statement, struct error *err)
{
    state_sql_step(state_db, statement, err);
    sqlite3_finalize(statement);
}

const char *row_take_text(struct row *row)
{
    const char *text = (const char *)sqlite3_column_text(row->statement, row->column++);
    return text ? text : "";
}

struct text row_take_bytes(struct row *row)
{
    const char *bytes = sqlite3_column_blob(row->statement, row->column);
    int size = sqlite3_column_bytes(row->statement, row->column++);
    return bytes ? (struct text){bytes, (size_t)size} : text_of("");
}

int64_t row_take_number(struct row *row)
{
    return sqlite3_column_int64(row->statement, row->column++);
}

struct cache_key row_take_key(struct row *row)
{
    struct cache_key key = {0};
    const void *bytes = sqlite3_column_blob(row->statement, row->column);
    if (sqlite3_column_bytes(row->statement, row->column++) == sizeof key)
        memcpy(&key, bytes, sizeof key);
    return key;
}

struct id row_take_id(struct row *row)
{
    struct id id = {0};
    const char *text = row_take_text(row);
    /* It names a folder that may be removed, so damage must not turn it into another path. */
    if (strspn(text, "0123456789abcdef") == sizeof id.text - 1)
        memcpy(id.text, text, sizeof id.text - 1);
    return id;
}
