#include "engine/jobs/state/history.h"

#include "engine/jobs/state/state_sql.h"

void history_put_run(struct state_db *state_db, const char *job, const struct run_entry *run,
                     struct error *err)
{
    state_sql_change(
        state_db,
        state_sql_prepare(state_db, err, "INSERT OR IGNORE INTO runs VALUES (?,?,?,?,?)", "TLTLB",
                          job, run->number, run->trigger, run->started, run->parameters),
        err);
    state_sql_change(state_db,
                     state_sql_prepare(state_db, err, "DELETE FROM runs WHERE job = ? AND run <= ?",
                                       "TL", job, run->number - LIMIT_RUNS_KEPT),
                     err);
}

void history_put_row(struct state_db *state_db, const char *job, int64_t run,
                     const struct history_row *row, struct error *err)
{
    state_sql_change(
        state_db,
        state_sql_prepare(state_db, err, "REPLACE INTO run_stages VALUES (?,?,?,?,?,?,?,?,?,?)",
                          "TLITTILLLT", job, run, row->place, row->stage, row->state, row->reused,
                          row->started, row->nanos, row->rows, row->error),
        err);
}

/* Damage must not lead a reader past the end. */
static struct text take_parameters(struct row *row)
{
    struct text list = row_take_bytes(row);
    size_t strings = 0;
    for (size_t at = 0; at < list.size; at++)
        strings += !list.data[at];
    return strings && strings % 2 == 0 && !list.data[list.size - 1] ? list : text_of("");
}

static void visit_row(struct row row, history_visitor *visit, void *context, struct error *err)
{
    struct run_entry run = {.number = row_take_number(&row)};
    run.trigger = row_take_text(&row);
    run.started = row_take_number(&row);
    run.parameters = take_parameters(&row);
    struct history_row stage = {.place = (uint32_t)row_take_number(&row)};
    stage.stage = row_take_text(&row);
    stage.state = row_take_text(&row);
    stage.reused = row_take_number(&row);
    stage.started = row_take_number(&row);
    stage.nanos = row_take_number(&row);
    stage.rows = row_take_number(&row);
    stage.error = row_take_text(&row);
    visit(context, &run, &stage, err);
}

#define SELECT_ROWS                                                                                \
    "SELECT run, cause, r.started, parameters, place, stage, state, reused, s.started, nanos, "    \
    "rows, error FROM runs r JOIN run_stages s USING (job, run) WHERE job = ? ORDER BY run"

int history_visit(struct state_db *state_db, const char *job, bool only_last,
                  history_visitor *visit, void *context, struct error *err)
{
    HOLD_STATE_DB(state_db);
    SCOPED_STATEMENT *rows = state_sql_prepare(
        state_db, err, only_last ? SELECT_ROWS " DESC LIMIT 1" : SELECT_ROWS ", place", "T", job);
    while (state_sql_step(state_db, rows, err))
        visit_row((struct row){rows, 0}, visit, context, err);
    return err->code ? error_status(err) : 0;
}

void schedule_entry_put(struct state_db *state_db, const char *job,
                        const struct schedule_entry *entry, bool switches, struct error *err)
{
    sqlite3_stmt *change =
        switches && !entry->is_enabled
            ? state_sql_prepare(state_db, err, "DELETE FROM schedules WHERE job = ?", "T", job)
            : state_sql_prepare(state_db, err,
                                switches ? "REPLACE INTO schedules VALUES (?,?,?,?,?)"
                                         : "UPDATE schedules SET (due, is_pending, basis, inputs) "
                                           "= (?2, ?3, ?4, ?5) WHERE job = ?1",
                                "TLIKK", job, entry->due, entry->is_pending, &entry->basis,
                                &entry->inputs);
    state_sql_change(state_db, change, err);
}

int schedule_entry_get(struct state_db *state_db, const char *job, struct schedule_entry *out,
                       struct error *err)
{
    HOLD_STATE_DB(state_db);
    SCOPED_STATEMENT *found =
        state_sql_prepare(state_db, err, "SELECT * FROM schedules WHERE job = ?", "T", job);
    struct row row = {found, 1};
    if ((out->is_enabled = state_sql_step(state_db, found, err))) {
        out->due = row_take_number(&row);
        out->is_pending = row_take_number(&row);
        out->basis = row_take_key(&row);
        out->inputs = row_take_key(&row);
    }
    return err->code ? error_status(err) : 0;
}
