/*
 * Each commit gives its job a higher stamp, which is then copied to stamps/JOB. A database whose
 * stamp is the lower has lost commits, as one does that is restored or parted from its log.
 */
#include "engine/base/alloc_guard.h"
#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/jobs/state/state_sql.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { STATE_DB_VERSION = 2 };

const char *const STATE_NAMES[STATE_COUNT] = {"new",    "waiting",          "running", "succeeded",
                                              "failed", "dependent_failed", "skipped", "killed"};

/* Each takes the database from the format of its number to the next. A new one has format 0. */
static const char *const MIGRATIONS[STATE_DB_VERSION] = {
    "CREATE TABLE jobs (job PRIMARY KEY, state, round, is_unfinished, is_rerun, code, error);"
    "CREATE TABLE stages (job, stage, state, reused, reason, status, code, error, output,"
    "  definition, inputs, gate, reads_server, round, rows, nanos, staged, staged_for, counters,"
    "  PRIMARY KEY (job, stage));"
    "CREATE TABLE writes (job, stage, destination, token, mode, digest, round, is_done,"
    "  PRIMARY KEY (job, stage, destination));",

    /* Format 1 may have the first three. */
    "CREATE TABLE IF NOT EXISTS stamps (job PRIMARY KEY, stamp);"
    "CREATE TABLE IF NOT EXISTS outputs (output PRIMARY KEY, job, stage);"
    "CREATE TABLE IF NOT EXISTS files (output REFERENCES outputs ON DELETE CASCADE, name, size,"
    "  changed, checksum, PRIMARY KEY (output, name)) WITHOUT ROWID;"
    "CREATE INDEX IF NOT EXISTS outputs_by_stage ON outputs (job, stage);"
    "CREATE TABLE positions (job, stage, destination, is_pending, position,"
    "  PRIMARY KEY (job, stage, destination, is_pending));"
    "CREATE TABLE schedules (job PRIMARY KEY, due, is_pending, basis, inputs);"
    "CREATE TABLE runs (job, run, cause, started, parameters, PRIMARY KEY (job, run));"
    "CREATE TABLE run_stages (job, run, place, stage, state, reused, started, nanos, rows, error,"
    "  PRIMARY KEY (job, run, place), FOREIGN KEY (job, run) REFERENCES runs ON DELETE CASCADE)"
    "  WITHOUT ROWID;"};

static enum job_state take_state(struct row *row)
{
    const char *name = row_take_text(row);
    enum job_state state = STATE_COUNT - 1;
    while (state && strcmp(name, STATE_NAMES[state]) != 0)
        state--;
    return state;
}

static void take_error(struct row *row, struct error *out)
{
    out->code = (int)row_take_number(row);
    snprintf(out->message, sizeof out->message, "%s", row_take_text(row));
}

static int refuse_empty(const char *path, struct error *err)
{
    return error_set(
        err, EIO,
        "%s is missing or empty, but jobs have outputs stored beside it; " STATE_DB_WAY_OUT, path);
}

static int check_version(struct state_db *state_db, bool may_create, struct error *err)
{
    sqlite3_stmt *statement = state_sql_prepare(state_db, err, "PRAGMA user_version", "");
    int version = state_sql_step(state_db, statement, err) ? sqlite3_column_int(statement, 0) : 0;
    sqlite3_finalize(statement);
    if (version < 0 || version > STATE_DB_VERSION)
        return error_set(err, EINVAL,
                         "%s is in format %d, and this siftfs reads format %d; use the siftfs that "
                         "wrote it, or another -o state=DIR",
                         sqlite3_db_filename(state_db->database, "main"), version,
                         STATE_DB_VERSION);
    if (!version && !may_create)
        return refuse_empty(sqlite3_db_filename(state_db->database, "main"), err);
    state_sql_execute(
        state_db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON",
        err);
    if (version < STATE_DB_VERSION) {
        state_sql_execute(state_db, "BEGIN", err);
        for (; version < STATE_DB_VERSION; version++)
            state_sql_execute(state_db, MIGRATIONS[version], err);
        state_sql_execute(state_db, path_of("PRAGMA user_version = %d; COMMIT", version).text, err);
    }
    return err->code ? error_status(err) : 0;
}

int state_db_open(const char *folder, bool may_create, struct state_db **out, struct error *err)
{
    struct path path = path_of("%s/ledger.sqlite", folder);
    struct stat status;
    /* Checked first, since SQLite deletes the log of an empty database. */
    if (!may_create && (stat(path.text, &status) < 0 ? errno == ENOENT : !status.st_size))
        return refuse_empty(path.text, err);
    if (folder_make(path_of("%s/stamps", folder).text, err) < 0)
        return error_status(err);
    struct state_db *state_db = *out = calloc(1, sizeof *state_db);
    if (!state_db)
        return error_no_memory(err);
    state_db->folder = path_of("%s", folder);
    if (sqlite3_open(path.text, &state_db->database) != SQLITE_OK)
        return error_set(err, EIO, "could not open %s: %s", path.text,
                         sqlite3_errmsg(state_db->database));
    /* One process owns the folder, and without shared memory this works on any filesystem. */
    state_sql_execute(state_db, "PRAGMA locking_mode = EXCLUSIVE", err);
    return check_version(state_db, may_create, err);
}

static struct path stamp_path(const struct state_db *state_db, const char *job)
{
    return path_of("%s/stamps/%s", state_db->folder.text, job);
}

/* A copy that lags does no harm, so it needs no sync and its failure is none of the commit's. */
static void copy_stamp(const struct state_db *state_db, int64_t stamp)
{
    SCOPED_FD fd = open(stamp_path(state_db, state_db->changed_job).text,
                        O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    while (fd >= 0 && write(fd, &stamp, sizeof stamp) < 0 && errno == EINTR)
        continue;
}

static bool has_lost_commits(struct state_db *state_db, const char *job, struct error *err)
{
    int64_t copied;
    SCOPED_FD fd = open(stamp_path(state_db, job).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || file_read_at(fd, &copied, sizeof copied, 0) != sizeof copied)
        return false;
    SCOPED_STATEMENT *found = state_sql_prepare(
        state_db, err, "SELECT 1 FROM stamps JOIN jobs USING (job) WHERE job = ? AND stamp >= ?",
        "TL", job, copied);
    return !state_sql_step(state_db, found, err);
}

int state_db_job_names(struct state_db *state_db, struct arena *arena, struct buffer *names,
                       struct error *err)
{
    SCOPED_STATEMENT *jobs = state_sql_prepare(state_db, err, "SELECT job FROM jobs", "");
    return state_sql_list_texts(state_db, jobs, arena, names, err);
}

static void read_job(struct row row, struct job_entry *entry)
{
    entry->state = take_state(&row);
    entry->round = row_take_number(&row);
    entry->is_unfinished = row_take_number(&row);
    entry->is_rerun = row_take_number(&row);
    take_error(&row, &entry->error);
}

static int read_stage(struct row row, const struct job_reader *reader, struct error *err)
{
    const char *stage = row_take_text(&row);
    struct stage_entry entry = {.state = take_state(&row)};
    entry.reused = row_take_number(&row);
    snprintf(entry.reason, sizeof entry.reason, "%s", row_take_text(&row));
    snprintf(entry.last_status, sizeof entry.last_status, "%s", row_take_text(&row));
    take_error(&row, &entry.error);
    entry.output = row_take_id(&row);
    entry.definition = row_take_key(&row);
    entry.inputs = row_take_key(&row);
    entry.gate = row_take_key(&row);
    entry.reads_server = row_take_number(&row);
    entry.round = row_take_number(&row);
    entry.rows = row_take_number(&row);
    entry.nanos = row_take_number(&row);
    entry.staged = row_take_id(&row);
    entry.staged_for = row_take_key(&row);
    return reader->stage(reader->context, stage, &entry,
                         alloc_guard_load_json(text_of(row_take_text(&row)), 0, NULL), err);
}

int state_db_read_job(struct state_db *state_db, const char *job, const struct job_reader *reader,
                      struct error *err)
{
    struct error failure = {0};
    SCOPED_STATEMENT *own =
        state_sql_prepare(state_db, &failure, "SELECT * FROM jobs WHERE job = ?", "T", job);
    SCOPED_STATEMENT *stages =
        state_sql_prepare(state_db, &failure, "SELECT * FROM stages WHERE job = ?", "T", job);
    state_db->met_damage = false;
    bool is_known = state_sql_step(state_db, own, &failure);
    if (is_known)
        read_job((struct row){own, 1}, reader->entry);
    bool is_lost = (reader->has_run && !is_known) || has_lost_commits(state_db, job, &failure);
    while (!is_lost && state_sql_step(state_db, stages, &failure))
        read_stage((struct row){stages, 1}, reader, &failure);
    if (!is_lost)
        reader->rest(reader->context, &failure);
    if (failure.code && !state_db->met_damage)
        return error_copy(err, &failure);
    return is_lost || failure.code ? JOB_STATE_LOST : 0;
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
    state_db->changed_job = NULL;
    state_sql_execute(state_db, "BEGIN", err);
}

/* It follows the clock, so that a job which is made afresh passes the stamps of its namesakes. */
static int64_t raise_stamp(struct state_db *state_db, struct error *err)
{
    SCOPED_STATEMENT *raised =
        state_sql_prepare(state_db, err,
                          "INSERT INTO stamps VALUES (?1, ?2) ON CONFLICT DO UPDATE SET stamp = "
                          "max(stamp + 1, ?2) RETURNING stamp",
                          "TL", state_db->changed_job, clock_nanos(CLOCK_REALTIME));
    return state_sql_step(state_db, raised, err) ? sqlite3_column_int64(raised, 0) : 0;
}

int state_db_commit(struct state_db *state_db, struct error *err)
{
    int64_t stamp = state_db->changed_job ? raise_stamp(state_db, err) : 0;
    state_sql_execute(state_db, "COMMIT", err);
    if (err->code)
        state_sql_execute(state_db, "ROLLBACK", &(struct error){0});
    else if (stamp)
        copy_stamp(state_db, stamp);
    pthread_mutex_unlock(&state_db->lock);
    return err->code ? error_status(err) : 0;
}

void state_db_put_job(struct state_db *state_db, const char *job, const struct job_entry *entry,
                      struct error *err)
{
    state_db->changed_job = job;
    state_sql_change(state_db,
                     state_sql_prepare(state_db, err, "REPLACE INTO jobs VALUES (?,?,?,?,?,?,?)",
                                       "TTLIIIT", job, STATE_NAMES[entry->state], entry->round,
                                       entry->is_unfinished, entry->is_rerun, entry->error.code,
                                       entry->error.message),
                     err);
}

/* Drops the checksums of the stage's outputs, but for those that the entry names. */
static void drop_outputs(struct state_db *state_db, const char *job, const char *stage,
                         const struct stage_entry *entry, struct error *err)
{
    state_sql_change(state_db,
                     state_sql_prepare(
                         state_db, err,
                         "DELETE FROM outputs WHERE job = ? AND stage = ? AND output NOT IN (?, ?)",
                         "TTTT", job, stage, entry->output.text, entry->staged.text),
                     err);
}

void state_db_put_stage(struct state_db *state_db, const char *job, const char *stage,
                        const struct stage_entry *entry, const json_t *counters, struct error *err)
{
    char *json = counters ? json_dumps(counters, JSON_COMPACT) : NULL;
    state_db->changed_job = job;
    state_sql_change(
        state_db,
        state_sql_prepare(state_db, err,
                          "REPLACE INTO stages VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
                          "TTTITTITTKKKILLLTKT", job, stage, STATE_NAMES[entry->state],
                          entry->reused, entry->reason, entry->last_status, entry->error.code,
                          entry->error.message, entry->output.text, &entry->definition,
                          &entry->inputs, &entry->gate, entry->reads_server, entry->round,
                          entry->rows, entry->nanos, entry->staged.text, &entry->staged_for, json),
        err);
    free(json);
    drop_outputs(state_db, job, stage, entry, err);
}

void state_db_put_write(struct state_db *state_db, struct write_name name,
                        const struct write_entry *entry, struct error *err)
{
    _Static_assert(WRITE_APPEND == 1 && WRITE_UPSERT == 3, "modes are stored by these numbers");
    state_db->changed_job = name.job;
    state_sql_change(state_db,
                     state_sql_prepare(state_db, err,
                                       "REPLACE INTO writes VALUES (?,?,?,?,?,?,?,?)", "TTTTIKLI",
                                       name.job, name.stage, name.destination, entry->token.text,
                                       entry->mode, &entry->digest, entry->round, entry->is_done),
                     err);
}

void state_db_drop_stage(struct state_db *state_db, const char *job, const char *stage,
                         struct error *err)
{
    state_sql_change(state_db,
                     state_sql_prepare(state_db, err,
                                       "DELETE FROM stages WHERE job = ? AND stage = ?", "TT", job,
                                       stage),
                     err);
    drop_outputs(state_db, job, stage, &(struct stage_entry){0}, err);
}

void state_db_drop_job(struct state_db *state_db, const char *job, struct error *err)
{
    static const char *const tables[] = {"jobs",   "stages",    "writes",    "outputs",
                                         "stamps", "positions", "schedules", "runs"};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct path sql = path_of("DELETE FROM %s WHERE job = ?", tables[i]);
        state_sql_change(state_db, state_sql_prepare(state_db, err, sql.text, "T", job), err);
    }
}

int state_db_forget_job(struct state_db *state_db, const char *job, struct error *err)
{
    unlink(stamp_path(state_db, job).text);
    state_db_begin(state_db, err);
    state_db_drop_job(state_db, job, err);
    return state_db_commit(state_db, err);
}

int state_db_get_write(struct state_db *state_db, struct write_name name, struct write_entry *out,
                       struct error *err)
{
    pthread_mutex_lock(&state_db->lock);
    struct row row = {state_sql_prepare(state_db, err,
                                        "SELECT token, mode, digest, round, is_done FROM writes "
                                        "WHERE job = ? AND stage = ? AND destination = ?",
                                        "TTT", name.job, name.stage, name.destination),
                      0};
    *out = (struct write_entry){0};
    if (state_sql_step(state_db, row.statement, err)) {
        out->token = row_take_id(&row);
        out->mode = (enum write_mode)row_take_number(&row);
        out->digest = row_take_key(&row);
        out->round = row_take_number(&row);
        out->is_done = row_take_number(&row);
    }
    sqlite3_finalize(row.statement);
    pthread_mutex_unlock(&state_db->lock);
    return err->code ? error_status(err) : 0;
}
