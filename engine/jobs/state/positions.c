#include "engine/jobs/state/positions.h"

#include "engine/jobs/state/state_sql.h"

#define IS_NAMED " job = ?1 AND stage = ?2 AND destination = ?3"

void positions_put(struct state_db *state_db, struct write_name name, struct text position,
                   bool is_pending, struct error *err)
{
    state_db->changed_job = name.job;
    if (position.size > LIMIT_POSITION_BYTES)
        error_record(err, EINVAL, "what new has to remember passes the limit of 512 MiB");
    state_sql_change(state_db,
                     state_sql_prepare(state_db, err, "REPLACE INTO positions VALUES (?,?,?,?,?)",
                                       "TTTIB", name.job, name.stage, name.destination, is_pending,
                                       position),
                     err);
}

void positions_commit_pending(struct state_db *state_db, struct write_name name, struct error *err)
{
    state_sql_change(state_db,
                     state_sql_prepare(state_db, err,
                                       "UPDATE OR REPLACE positions SET is_pending = 0 WHERE "
                                       "is_pending AND" IS_NAMED,
                                       "TTT", name.job, name.stage, name.destination),
                     err);
}

void positions_forget(struct state_db *state_db, const char *job, struct error *err)
{
    state_sql_change(
        state_db, state_sql_prepare(state_db, err, "DELETE FROM positions WHERE job = ?", "T", job),
        err);
}

int positions_get(struct state_db *state_db, struct write_name name, struct buffer *out,
                  struct error *err)
{
    HOLD_STATE_DB(state_db);
    SCOPED_STATEMENT *found = state_sql_prepare(
        state_db, err, "SELECT position FROM positions WHERE NOT is_pending AND" IS_NAMED, "TTT",
        name.job, name.stage, name.destination);
    if (state_sql_step(state_db, found, err)) {
        struct text position = row_take_bytes(&(struct row){found, 0});
        /* No bytes must not pass for no position. */
        if (sqlite3_errcode(state_db->database) == SQLITE_NOMEM)
            return error_no_memory(err);
        buffer_append_text(out, position);
    }
    return err->code ? error_status(err) : buffer_check(out, err);
}

int positions_list_writers(struct state_db *state_db, struct write_name name, struct arena *arena,
                           struct buffer *stages, struct error *err)
{
    HOLD_STATE_DB(state_db);
    SCOPED_STATEMENT *found = state_sql_prepare(
        state_db, err, "SELECT stage FROM writes WHERE job = ? AND destination = ? AND is_done",
        "TT", name.job, name.destination);
    return state_sql_list_texts(state_db, found, arena, stages, err);
}
