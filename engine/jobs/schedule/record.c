/* What the state database keeps of a run: its beginning, each stage's end, and its own. */
#include "engine/jobs/schedule/schedule.h"
#include "engine/jobs/state/positions.h"

#define CUT_SHORT "siftfs ended during the run; `start` resumes it"

static void put_row(const struct job_run *run, struct history_row row, struct error *err)
{
    history_put_row(run->job->jobs->state_db, run->job->name, run->history.number, &row, err);
}

/* Should the process die, the state database already says what that means. */
static void put_stages_as_cut_short(const struct job_run *run, struct error *err)
{
    struct job *job = run->job;
    struct state_db *state_db = job->jobs->state_db;
    for (const struct stage_record *record = job->records; record; record = record->next) {
        const struct stage_spec *stage = spec_find(&run->spec, text_of(record->name));
        struct stage_entry cut = record->entry;
        cut.state = STATE_KILLED;
        cut.reused = false;
        snprintf(cut.reason, sizeof cut.reason, "%s", CUT_SHORT);
        if (!stage) {
            state_db_drop_stage(state_db, job->name, record->name, err);
        } else if (run->kind != RUN_ON_DEMAND) {
            state_db_put_stage(state_db, job->name, record->name, &cut, record->counters, err);
            put_row(run,
                    (struct history_row){(uint32_t)(stage - run->spec.stages), stage->name,
                                         STATE_NAMES[STATE_KILLED], CUT_SHORT,
                                         .started = run->history.started},
                    err);
        }
    }
}

int run_record_beginning(struct job_run *run, struct error *err)
{
    struct job *job = run->job;
    struct state_db *state_db = job->jobs->state_db;
    struct job_entry *entry = &run->entry;
    bool is_on_demand = run->kind == RUN_ON_DEMAND;
    if (!is_on_demand)
        *entry = (struct job_entry){STATE_KILLED,
                                    entry->round + !run->resumes,
                                    true,
                                    run->resumes ? entry->is_rerun : run->kind == RUN_RERUN,
                                    {ECANCELED, CUT_SHORT}};
    state_db_begin(state_db, err);
    if (job->is_lost)
        state_db_drop_job(state_db, job->name, err);
    if (run->kind == RUN_RERUN)
        positions_forget(state_db, job->name, err);
    if (run->is_scheduled)
        schedule_entry_put(state_db, job->name, &run->schedule, false, err);
    /* A read that runs no stage is to take no place in the history. */
    if (!is_on_demand)
        history_put_run(state_db, job->name, &run->history, err);
    state_db_put_job(state_db, job->name, entry, err);
    put_stages_as_cut_short(run, err);
    if (state_db_commit(state_db, err) == 0 && !is_on_demand)
        job_note_run(job, &run->history, err);
    return err->code ? error_status(err) : 0;
}

void run_record_stage(const struct stage_run *stage, const struct stage_entry *entry,
                      struct error *err)
{
    const struct job_run *run = stage->run;
    bool has_run = entry->state != STATE_KILLED && !entry->reused;
    history_put_run(run->job->jobs->state_db, run->job->name, &run->history, err);
    put_row(run,
            (struct history_row){(uint32_t)(stage - run->stages), stage->record->name,
                                 STATE_NAMES[entry->state], entry->error.message, entry->reused,
                                 stage->began, has_run ? entry->nanos : 0,
                                 entry->state == STATE_SUCCEEDED ? entry->rows : 0},
            err);
}

/* What is left pending when siftfs ends is resumed by the next mount. */
static struct schedule_entry schedule_after(struct job_run *run)
{
    struct job *job = run->job;
    HOLD_LOCK(job->jobs);
    job->schedule.is_pending &= run->failure.code == ECANCELED && job->jobs->is_stopping;
    if (run->again_at && run->spec.header.timetable.kind == TIMETABLE_CHANGE)
        job->schedule.due = run->again_at;
    return job->schedule;
}

/* Returns the entry that is to show. Call it in a transaction. */
static struct job_entry commit_end(struct job_run *run, struct job_entry entry,
                                   struct error *failure)
{
    struct job *job = run->job;
    struct state_db *state_db = job->jobs->state_db;
    if (run->kind != RUN_ON_DEMAND) {
        struct schedule_entry schedule = schedule_after(run);
        schedule_entry_put(state_db, job->name, &schedule, false, failure);
    }
    state_db_put_job(state_db, job->name, &entry, failure);
    if (state_db_commit(state_db, failure) == 0)
        return entry;
    entry = run->entry;
    entry.state = STATE_FAILED;
    entry.error = run->failure.code ? run->failure : *failure;
    return entry;
}

static void show_end(struct job_run *run, const struct job_entry *entry)
{
    struct job *job = run->job;
    struct jobs *jobs = job->jobs;
    if (run->failure.code && run->failure.code != ECANCELED && jobs->settings.failures)
        failures_add(jobs->settings.failures, path_of("jobs/%s", job->name).text,
                     run->failure.message, (struct cache_key){0}, (struct cache_key){0});
    HOLD_LOCK(jobs);
    job->entry = *entry;
    run->has_concluded = true;
    if (run->kind != RUN_ON_DEMAND)
        job->refusal = (struct error){0};
}

void run_record_refusal(struct job_run *run, const struct error *cause)
{
    struct job *job = run->job;
    struct error failure = {0};
    struct job_entry entry = run->entry;
    entry.state = STATE_FAILED;
    entry.error = run->failure = *cause;
    /* Its parameters become the kept ones, which no earlier round may go on with. */
    entry.is_unfinished &= run->resumes;
    state_db_begin(job->jobs->state_db, &failure);
    history_put_run(job->jobs->state_db, job->name, &run->history, &failure);
    put_row(run,
            (struct history_row){0, "", STATE_NAMES[STATE_FAILED], cause->message,
                                 .started = run->history.started},
            &failure);
    entry = commit_end(run, entry, &failure);
    job_note_run(job, &run->history, &failure);
    if (!failure.code && (run->log >= 0 || run_open_log(run, &failure) == 0))
        run_log(run, true, "%s, which failed: %s", run->history.trigger, cause->message);
    show_end(run, &entry);
}

static bool has_all_stages_done(const struct job_run *run)
{
    HOLD_LOCK(run->job->jobs);
    for (const struct stage_record *record = run->job->records; record; record = record->next)
        if (record->entry.state != STATE_SUCCEEDED && record->entry.state != STATE_SKIPPED)
            return false;
    return true;
}

void run_conclude(struct job_run *run)
{
    const struct jobs_settings *settings = &run->job->jobs->settings;
    struct job_entry entry = run->entry;
    struct error unpublished = {0}, failure = {0};
    if (settings->publish &&
        settings->publish(settings->owner, !run->failure.code, &unpublished) < 0)
        error_copy(&run->failure, &unpublished);
    bool is_on_demand = run->kind == RUN_ON_DEMAND;
    bool was_killed = run->failure.code == ECANCELED;
    if (run->failure.code ? !(is_on_demand && was_killed) : has_all_stages_done(run)) {
        entry.state = was_killed          ? STATE_KILLED
                      : run->failure.code ? STATE_FAILED
                                          : STATE_SUCCEEDED;
        entry.error = run->failure;
        entry.is_unfinished &= run->failure.code != 0;
    }
    state_db_begin(run->job->jobs->state_db, &failure);
    entry = commit_end(run, entry, &failure);
    run_log(run, true, "%s", is_on_demand ? "done" : STATE_NAMES[entry.state]);
    show_end(run, &entry);
}
