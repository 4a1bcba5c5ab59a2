#include "engine/jobs/state/state_db.h"

#include "engine/base/alloc_guard.h"

#include <sqlite3.h>
#include <stdarg.h>
#include <stdlib.h>

enum { STATE_DB_VERSION = 1 };

const char *const STATE_NAMES[STATE_COUNT] = {"new",    "waiting",          "running", "succeeded",
                                              "failed", "dependent_failed", "skipped", "killed"};

static const char SCHEMA[] =
    "BEGIN;"
    "CREATE TABLE jobs (job PRIMARY KEY, state, round, is_unfinished, is_rerun, code, error);"
    "CREATE TABLE stages (job, stage, state, reused, reason, status, code, error, output, "
    "definition,"
    "  inputs, gate, reads_server, round, rows, nanos, staged, staged_for, counters,"
    "  PRIMARY KEY (job, stage));"
    "CREATE TABLE writes (job, stage, destination, token, mode, digest, round, is_done,"
    "  PRIMARY KEY (job, stage, destination));"
    "PRAGMA user_version = 1;"
    "COMMIT";

struct state_db {
    pthread_mutex_t lock; /* held from begin to commit */
    sqlite3 *database;
};

static int fail(struct state_db *state_db, struct error *err)
{
    return error_set(err, sqlite3_errcode(state_db->database) == SQLITE_FULL ? ENOSPC : EIO,
                     "could not use the jobs' state in %s: %s",
                     sqlite3_db_filename(state_db->database, "main"),
                     sqlite3_errmsg(state_db->database));
}

static void execute(struct state_db *state_db, const char *sql, struct error *err)
{
    if (!err->code && sqlite3_exec(state_db->database, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail(state_db, err);
}

static void statement_drop(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}
#define SCOPED_STATEMENT __attribute__((cleanup(statement_drop))) sqlite3_stmt

/* `types` has a letter for each argument: Text, Int, Long, or Key by its address. */
static sqlite3_stmt *prepare(struct state_db *state_db, struct error *err, const char *sql,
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

/* Whether there is a row. */
static bool step(struct state_db *state_db, sqlite3_stmt *statement, struct error *err)
{
    int status = err->code ? SQLITE_DONE : sqlite3_step(statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        fail(state_db, err);
    return status == SQLITE_ROW;
}

static void change(struct state_db *state_db, sqlite3_stmt *statement, struct error *err)
{
    step(state_db, statement, err);
    sqlite3_finalize(statement);
}

/* A row's columns, taken from left to right. */
struct row {
    sqlite3_stmt *statement;
    int column;
};

static const char *take_text(struct row *row)
{
    const char *text = (const char *)sqlite3_column_text(row->statement, row->column++);
    return text ? text : "";
}

static int64_t take_number(struct row *row)
{
    return sqlite3_column_int64(row->statement, row->column++);
}

static struct cache_key take_key(struct row *row)
{
    struct cache_key key = {0};
    const void *bytes = sqlite3_column_blob(row->statement, row->column);
    if (sqlite3_column_bytes(row->statement, row->column++) == sizeof key)
        memcpy(&key, bytes, sizeof key);
    return key;
}

static struct id take_id(struct row *row)
{
    struct id id;
    snprintf(id.text, sizeof id.text, "%s", take_text(row));
    return id;
}

static enum job_state take_state(struct row *row)
{
    const char *name = take_text(row);
    enum job_state state = STATE_COUNT - 1;
    while (state && strcmp(name, STATE_NAMES[state]) != 0)
        state--;
    return state;
}

static void take_error(struct row *row, struct error *out)
{
    out->code = (int)take_number(row);
    snprintf(out->message, sizeof out->message, "%s", take_text(row));
}

static int check_version(struct state_db *state_db, struct error *err)
{
    sqlite3_stmt *statement = prepare(state_db, err, "PRAGMA user_version", "");
    int version = step(state_db, statement, err) ? sqlite3_column_int(statement, 0) : 0;
    sqlite3_finalize(statement);
    if (version && version != STATE_DB_VERSION)
        return error_set(err, EINVAL,
                         "%s is in format %d, and this siftfs reads format %d; use the siftfs that "
                         "wrote it, or another -o state=DIR",
                         sqlite3_db_filename(state_db->database, "main"), version,
                         STATE_DB_VERSION);
    execute(state_db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL", err);
    if (!version)
        execute(state_db, SCHEMA, err);
    return err->code ? error_status(err) : 0;
}

int state_db_open(const char *path, struct state_db **out, struct error *err)
{
    struct state_db *state_db = *out = calloc(1, sizeof *state_db);
    if (!state_db)
        return error_no_memory(err);
    if (sqlite3_open(path, &state_db->database) != SQLITE_OK)
        return error_set(err, EIO, "could not open %s: %s", path,
                         sqlite3_errmsg(state_db->database));
    /* One process owns the folder, and without shared memory this works on any filesystem. */
    execute(state_db, "PRAGMA locking_mode = EXCLUSIVE", err);
    return check_version(state_db, err);
}

static int read_job(struct row row, const struct state_db_reader *reader, struct error *err)
{
    const char *job = take_text(&row);
    struct job_entry entry = {.state = take_state(&row)};
    entry.round = take_number(&row);
    entry.is_unfinished = take_number(&row);
    entry.is_rerun = take_number(&row);
    take_error(&row, &entry.error);
    return reader->job(reader->context, job, &entry, err);
}

static int read_stage(struct row row, const struct state_db_reader *reader, struct error *err)
{
    const char *job = take_text(&row), *stage = take_text(&row);
    struct stage_entry entry = {.state = take_state(&row)};
    entry.reused = take_number(&row);
    snprintf(entry.reason, sizeof entry.reason, "%s", take_text(&row));
    snprintf(entry.last_status, sizeof entry.last_status, "%s", take_text(&row));
    take_error(&row, &entry.error);
    entry.output = take_id(&row);
    entry.definition = take_key(&row);
    entry.inputs = take_key(&row);
    entry.gate = take_key(&row);
    entry.reads_server = take_number(&row);
    entry.round = take_number(&row);
    entry.rows = take_number(&row);
    entry.nanos = take_number(&row);
    entry.staged = take_id(&row);
    entry.staged_for = take_key(&row);
    return reader->stage(reader->context, job, stage, &entry,
                         alloc_guard_load_json(text_of(take_text(&row)), 0, NULL), err);
}

int state_db_read(struct state_db *state_db, const struct state_db_reader *reader,
                  struct error *err)
{
    SCOPED_STATEMENT *jobs = prepare(state_db, err, "SELECT * FROM jobs", "");
    SCOPED_STATEMENT *stages = prepare(state_db, err, "SELECT * FROM stages", "");
    while (step(state_db, jobs, err))
        read_job((struct row){jobs, 0}, reader, err);
    while (step(state_db, stages, err))
        read_stage((struct row){stages, 0}, reader, err);
    return err->code ? error_status(err) : 0;
}

void state_db_close(struct state_db *state_db)
{
    if (state_db)
        sqlite3_close(state_db->database);
    free(state_db);
}

void state_db_begin(struct state_db *state_db, struct error *err)
{
    pthread_mutex_lock(&state_db->lock);
    execute(state_db, "BEGIN", err);
}

int state_db_commit(struct state_db *state_db, struct error *err)
{
    execute(state_db, "COMMIT", err);
    if (err->code)
        execute(state_db, "ROLLBACK", &(struct error){0});
    pthread_mutex_unlock(&state_db->lock);
    return err->code ? error_status(err) : 0;
}

void state_db_put_job(struct state_db *state_db, const char *job, const struct job_entry *entry,
                      struct error *err)
{
    change(state_db,
           prepare(state_db, err, "REPLACE INTO jobs VALUES (?,?,?,?,?,?,?)", "TTLIIIT", job,
                   STATE_NAMES[entry->state], entry->round, entry->is_unfinished, entry->is_rerun,
                   entry->error.code, entry->error.message),
           err);
}

void state_db_put_stage(struct state_db *state_db, const char *job, const char *stage,
                        const struct stage_entry *entry, const json_t *counters, struct error *err)
{
    char *json = counters ? json_dumps(counters, JSON_COMPACT) : NULL;
    change(state_db,
           prepare(state_db, err,
                   "REPLACE INTO stages VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
                   "TTTITTITTKKKILLLTKT", job, stage, STATE_NAMES[entry->state], entry->reused,
                   entry->reason, entry->last_status, entry->error.code, entry->error.message,
                   entry->output.text, &entry->definition, &entry->inputs, &entry->gate,
                   entry->reads_server, entry->round, entry->rows, entry->nanos, entry->staged.text,
                   &entry->staged_for, json),
           err);
    free(json);
}

void state_db_put_write(struct state_db *state_db, struct write_name name,
                        const struct write_entry *entry, struct error *err)
{
    _Static_assert(WRITE_APPEND == 1 && WRITE_UPSERT == 3, "modes are stored by these numbers");
    change(state_db,
           prepare(state_db, err, "REPLACE INTO writes VALUES (?,?,?,?,?,?,?,?)", "TTTTIKLI",
                   name.job, name.stage, name.destination, entry->token.text, entry->mode,
                   &entry->digest, entry->round, entry->is_done),
           err);
}

void state_db_drop_stage(struct state_db *state_db, const char *job, const char *stage,
                         struct error *err)
{
    change(
        state_db,
        prepare(state_db, err, "DELETE FROM stages WHERE job = ? AND stage = ?", "TT", job, stage),
        err);
}

void state_db_drop_job(struct state_db *state_db, const char *job, struct error *err)
{
    change(state_db, prepare(state_db, err, "DELETE FROM jobs WHERE job = ?", "T", job), err);
    change(state_db, prepare(state_db, err, "DELETE FROM stages WHERE job = ?", "T", job), err);
    change(state_db, prepare(state_db, err, "DELETE FROM writes WHERE job = ?", "T", job), err);
}

int state_db_get_write(struct state_db *state_db, struct write_name name, struct write_entry *out,
                       struct error *err)
{
    pthread_mutex_lock(&state_db->lock);
    struct row row = {prepare(state_db, err,
                              "SELECT token, mode, digest, round, is_done FROM writes "
                              "WHERE job = ? AND stage = ? AND destination = ?",
                              "TTT", name.job, name.stage, name.destination),
                      0};
    *out = (struct write_entry){0};
    if (step(state_db, row.statement, err)) {
        out->token = take_id(&row);
        out->mode = (enum write_mode)take_number(&row);
        out->digest = take_key(&row);
        out->round = take_number(&row);
        out->is_done = take_number(&row);
    }
    sqlite3_finalize(row.statement);
    pthread_mutex_unlock(&state_db->lock);
    return err->code ? error_status(err) : 0;
}
