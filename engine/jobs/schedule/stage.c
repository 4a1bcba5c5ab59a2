/* One stage of a run: whether it runs and why, and the recording of how it ended. */
#include "engine/base/clock.h"
#include "engine/jobs/output/stage_output.h"
#include "engine/jobs/runner/conditions.h"
#include "engine/jobs/schedule/schedule.h"
#include "engine/jobs/state/fingerprint.h"
#include "engine/jobs/state/stored_files.h"

#include <inttypes.h>
#include <stdarg.h>

struct stage_attempt {
    struct cancel_token cancel_token;
    struct stage_run *stage;
    struct stage_entry last;  /* as it stands in the state database */
    struct stage_entry entry; /* as it will */
    bool is_unchanged;        /* it is not even to be recorded */
    struct error refusal;     /* likewise, if set */
};

static struct jobs *jobs_of(const struct stage_attempt *attempt)
{
    return attempt->stage->run->job->jobs;
}

PRINTF_LIKE(3)
static int end_as(struct stage_attempt *attempt, enum job_state state, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(attempt->entry.reason, sizeof attempt->entry.reason, format, args);
    va_end(args);
    attempt->entry.state = state;
    return STOP;
}

/* Ends the stage if one of its needs is not met. A failure outweighs a skip. */
static int check_needs(struct stage_attempt *attempt)
{
    const struct stage_run *stages = attempt->stage->run->stages;
    const struct need *unmet = NULL;
    for (const struct need *need = attempt->stage->work.stage->needs; need; need = need->next) {
        bool is_met = false;
        for (uint32_t i = 0; i < need->count; i++) {
            const struct stage_run *other = &stages[need->stages[i]];
            if (other->state == STATE_NEW) {
                attempt->refusal = other->record->verdict;
                return STOP;
            }
            if (other->state == STATE_FAILED || other->state == STATE_DEPENDENT_FAILED) {
                attempt->entry.error = other->record->verdict;
                return end_as(attempt, STATE_DEPENDENT_FAILED, "%s failed", other->record->name);
            }
            is_met |= other->state == STATE_SUCCEEDED;
        }
        unmet = is_met ? unmet : need;
    }
    if (!unmet)
        return 0;
    return end_as(attempt, STATE_SKIPPED, "%s %s skipped", unmet->names,
                  unmet->count > 1 ? "were all" : "was");
}

static int check_conditions(struct stage_attempt *attempt, struct error *err)
{
    struct work *work = &attempt->stage->work;
    for (enum stage_key key = KEY_WHEN; key <= KEY_UNLESS; key++) {
        if (!work->stage->values[key])
            continue;
        int has_row = condition_has_row(work, key, err);
        if (has_row < 0)
            return has_row;
        if (has_row != (key == KEY_WHEN))
            return end_as(attempt, STATE_SKIPPED, "%s = %s has %s", STAGE_KEYS[key],
                          excerpt_of(text_of(work->stage->values[key])).text,
                          has_row ? "a row" : "no row");
    }
    work->is_unsteady = false;
    return 0;
}

static int take_fingerprints(void *argument, struct error *err)
{
    struct stage_attempt *attempt = argument;
    struct stage_run *stage = attempt->stage;
    struct fingerprint inputs;
    if (fingerprint_definition(&stage->work, stage->run->job, &stage->run->spec,
                               &attempt->entry.definition, err) < 0 ||
        fingerprint_inputs(&stage->work, &stage->run->spec, &inputs, err) < 0)
        return error_status(err);
    attempt->entry.inputs = inputs.key;
    attempt->entry.reads_server = inputs.reads_server;
    return 0;
}

static int take_gate(void *argument, struct error *err)
{
    struct stage_attempt *attempt = argument;
    struct stage_run *stage = attempt->stage;
    struct fingerprint gate;
    int status = fingerprint_gate(&stage->work, stage->run->job, &stage->run->spec, &gate, err);
    attempt->entry.gate = gate.key;
    return status;
}

/* NULL if its outputs can be reused. */
static const char *reason_to_run(const struct stage_attempt *attempt)
{
    const struct job_run *run = attempt->stage->run;
    const struct stage_entry *last = &attempt->last, *now = &attempt->entry;
    bool is_owed = run->kind != RUN_ON_DEMAND && last->round != run->entry.round;
    if (is_owed && run->entry.is_rerun)
        return "rerun runs every stage";
    if (!*last->output.text)
        return last->state == STATE_NEW       ? "it had not run"
               : last->state == STATE_SKIPPED ? "it was skipped last time"
                                              : "it did not finish last time";
    if (!cache_key_equal(last->definition, now->definition))
        return attempt->stage->work.stage->parameters.size ? "its definition or a parameter changed"
                                                           : "its definition changed";
    if (cache_key_equal(last->inputs, OUTPUT_REMOVED))
        return "an output was removed";
    if (stage_is_damaged(run->job, attempt->stage->record->name))
        return "what it had stored is damaged";
    if (!cache_key_equal(last->inputs, now->inputs))
        return "its inputs changed";
    if (run->kind != RUN_ON_DEMAND && attempt->stage->work.stage->values[KEY_NEW])
        return "it looks for new rows at each start";
    if (is_owed && stage_has_commands(attempt->stage->work.stage))
        return "it runs commands, which can change unseen";
    return is_owed && now->reads_server
               ? "it reads a database or the clock, which can change unseen"
               : NULL;
}

/* The names that `each` gives are known only now. */
static int claim_output_names(struct stage_attempt *attempt, struct id output, struct error *err)
{
    struct job_run *run = attempt->stage->run;
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER names = {0};
    if (attempt->stage->work.stage->values[KEY_EACH] &&
        folder_names(path_of("%s/out", output_folder(jobs_of(attempt), output).text).text, &arena,
                     &names, err) < 0)
        return error_status(err);
    HOLD_LOCK(jobs_of(attempt));
    for (size_t i = 0; i < BUFFER_COUNT(&names, char *); i++) {
        const char *name = BUFFER_ITEMS(&names, char *)[i];
        uint32_t count = run->output_names.count;
        if (key_table_add(&run->output_names, text_of(name)) == KEY_ABSENT)
            return error_no_memory(err);
        if (count == run->output_names.count)
            return error_set(err, EINVAL, "two outputs collide: another stage also makes %s", name);
    }
    return 0;
}

/* Makes the entry durable and then visible, and removes the outputs that it no longer names. */
static int record(struct stage_attempt *attempt, const struct stage_entry *entry, json_t *counters,
                  struct error *err)
{
    struct stage_record *stored = attempt->stage->record;
    struct jobs *jobs = jobs_of(attempt);
    state_db_begin(jobs->state_db, err);
    state_db_put_stage(jobs->state_db, attempt->stage->work.job, stored->name, entry, counters,
                       err);
    bool is_outcome = entry == &attempt->entry;
    if (is_outcome)
        run_record_stage(attempt->stage, entry, err);
    if (state_db_commit(jobs->state_db, err) < 0)
        return error_status(err);
    if (is_outcome)
        job_note_run(attempt->stage->run->job, &attempt->stage->run->history, &(struct error){0});
    const struct id old[] = {attempt->last.output, attempt->last.staged};
    pthread_mutex_lock(&jobs->lock);
    stored->entry = attempt->last = *entry;
    json_t *replaced = stored->counters;
    stored->counters = json_incref(counters);
    json_decref(replaced);
    pthread_mutex_unlock(&jobs->lock);
    for (size_t i = 0; i < COUNT_OF(old); i++)
        if (strcmp(old[i].text, entry->output.text) != 0 &&
            strcmp(old[i].text, entry->staged.text) != 0)
            output_discard(jobs, old[i]);
    return 0;
}

static struct cache_key staging_key(const struct stage_attempt *attempt)
{
    struct cache_key parts[] = {attempt->entry.inputs,
                                {{(uint64_t)attempt->stage->run->entry.round}}};
    return cache_key_extend(attempt->entry.definition, (struct text){(char *)parts, sizeof parts});
}

/* A command or a server may never give these rows again, so they outlast a crash in their write. */
static int stage_for_delivery(struct stage_attempt *attempt, struct id id, struct error *err)
{
    struct stage_entry entry = attempt->last;
    /* With `new`, the position tells what is still to be written. */
    if (attempt->stage->work.stage->values[KEY_NEW])
        return 0;
    entry.state = STATE_KILLED;
    entry.staged = id;
    entry.staged_for = staging_key(attempt);
    snprintf(entry.reason, sizeof entry.reason, "its write was cut short; `start` resumes it");
    return record(attempt, &entry, attempt->stage->record->counters, err);
}

static void show_running(struct stage_attempt *attempt, const char *reason)
{
    struct stage_run *stage = attempt->stage;
    end_as(attempt, STATE_SUCCEEDED, "%s", reason);
    work_log(&stage->work, "running, because %s", reason);
    HOLD_LOCK(jobs_of(attempt));
    snprintf(stage->reason, sizeof stage->reason, "%s", reason);
    stage->started_nanos = clock_nanos(CLOCK_MONOTONIC);
    stage->is_running = true;
}

static int complete(struct stage_attempt *attempt, struct stage_output *stage_output,
                    struct error *err)
{
    struct stage_run *stage = attempt->stage;
    struct stage_entry *entry = &attempt->entry;
    if (claim_output_names(attempt, stage_output->id, err) < 0 ||
        (stage->work.stage->source && (stage_for_delivery(attempt, stage_output->id, err) < 0 ||
                                       stage_output_deliver(stage_output, err) < 0)))
        return error_status(err);
    if (stage->work.is_unsteady && !entry->reads_server)
        entry->inputs = INPUTS_UNSTEADY;
    entry->output = stage_output->id;
    entry->rows = stage_output->rows;
    entry->round = stage->run->entry.round;
    return STOP;
}

/* Surveying an output counts its rows. */
static void clear_counters(struct stage_attempt *attempt)
{
    HOLD_LOCK(jobs_of(attempt));
    json_object_clear(attempt->stage->counters);
}

static int resume_delivery(struct stage_attempt *attempt, struct error *err)
{
    if (!*attempt->last.staged.text || attempt->stage->run->kind == RUN_ON_DEMAND ||
        take_fingerprints(attempt, &(struct error){0}) < 0 ||
        !cache_key_equal(staging_key(attempt), attempt->last.staged_for))
        return 0;
    SCOPED_STAGE_OUTPUT stage_output = stage_output_of(attempt->stage, attempt->last.staged);
    int status = stored_files_are_damaged(jobs_of(attempt), stage_output.id, "", err);
    if (status)
        return MIN(status, 0);
    if ((status = stage_output_survey(&stage_output, err)) == 0)
        status = stage_output_is_partly_delivered(&stage_output, err);
    if (status != 1) {
        clear_counters(attempt);
        return status;
    }
    show_running(attempt, "its write had begun when the run was cut short");
    return complete(attempt, &stage_output, err);
}

static int produce(struct stage_attempt *attempt, const char *reason, struct error *err)
{
    SCOPED_STAGE_OUTPUT stage_output = stage_output_of(attempt->stage, id_new());
    show_running(attempt, reason);
    int status = stage_output_make(&stage_output, err);
    if (status == SOURCE_HAS_NO_FILE)
        status = end_as(attempt, STATE_SKIPPED, "its source has had no rows yet");
    else if (status == 0)
        status = complete(attempt, &stage_output, err);
    if ((status < 0 || attempt->entry.state == STATE_SKIPPED) &&
        strcmp(attempt->last.staged.text, stage_output.id.text) != 0)
        output_discard(jobs_of(attempt), stage_output.id);
    return status;
}

static int reuse(struct stage_attempt *attempt, struct error *err)
{
    SCOPED_STAGE_OUTPUT stage_output = stage_output_of(attempt->stage, attempt->last.output);
    attempt->entry.reused = true;
    /* What a check reads beside the rows may have changed. */
    if (stage_output_check(&stage_output, err) < 0 ||
        claim_output_names(attempt, attempt->last.output, err) < 0)
        return error_status(err);
    return end_as(attempt, STATE_SUCCEEDED, "%s",
                  attempt->last.round == attempt->stage->run->entry.round &&
                          attempt->stage->run->kind != RUN_ON_DEMAND
                      ? "it had finished before this run was resumed"
                      : "its definition and inputs are unchanged");
}

/* Looks for damage in the outputs that may be reused. */
static int inspect(struct stage_attempt *attempt, struct error *err)
{
    struct stage_run *stage = attempt->stage;
    const struct stage_entry *last = &attempt->last;
    struct cache_key definition;
    if (!*last->output.text)
        return 0;
    SCOPED_STAGE_OUTPUT stage_output = stage_output_of(stage, last->output);
    int status =
        fingerprint_definition(&stage->work, stage->run->job, &stage->run->spec, &definition, err);
    if (status == 0 && cache_key_equal(definition, last->definition))
        status = stage_output_is_damaged(&stage_output, last->rows, err);
    clear_counters(attempt);
    if (status >= 0) {
        stage_set_damaged(stage->run->job, stage->record->name, last->output, status);
        return 0;
    }
    if (stage->run->kind != RUN_ON_DEMAND || stage->run->killed)
        return status;
    /* A read that could not look at the outputs is no reason to give them up. */
    attempt->refusal = *err;
    return STOP;
}

static int advance(struct stage_attempt *attempt, struct error *err)
{
    struct stage_run *stage = attempt->stage;
    struct work *work = &stage->work;
    bool is_on_demand = stage->run->kind == RUN_ON_DEMAND;
    if (stage->run->killed)
        return error_set(err, ECANCELED, "killed");
    if (!is_on_demand && stage_settle_write(stage, err) < 0)
        return error_status(err);
    int status = check_needs(attempt);
    if (status == 0)
        status = inspect(attempt, err);
    if (status && attempt->entry.state != STATE_SKIPPED)
        return status;
    if (is_on_demand && stage_is_current(work, stage->run->job, &stage->run->spec, true)) {
        attempt->is_unchanged = true;
        return end_as(attempt, *attempt->last.output.text ? STATE_SUCCEEDED : STATE_SKIPPED, "%s",
                      attempt->last.reason);
    }
    if (work_retry_timed(work, "listing", take_gate, attempt, err) < 0 || status ||
        (status = resume_delivery(attempt, err)))
        return err->code ? error_status(err) : status;
    /* Its own write may be what has turned its condition. */
    bool has_written = work->stage->source && *attempt->last.output.text && !is_on_demand &&
                       attempt->last.round == stage->run->entry.round &&
                       take_fingerprints(attempt, &(struct error){0}) == 0 &&
                       !reason_to_run(attempt);
    if (!has_written && ((status = check_conditions(attempt, err)) ||
                         work_retry_timed(work, "listing", take_fingerprints, attempt, err) < 0))
        return err->code ? error_status(err) : status;
    const char *reason = reason_to_run(attempt);
    if (!reason)
        return reuse(attempt, err);
    if (!is_on_demand || !work->stage->source)
        return produce(attempt, reason, err);
    error_record(&attempt->refusal, EINVAL,
                 "stage \"%s\" is out of date and writes to %s, which a read never does; write "
                 "`start` to ctl",
                 work->stage->name, work->stage->values[KEY_INTO]);
    return STOP;
}

static void fail(struct stage_attempt *attempt, const struct error *failure)
{
    struct stage_run *stage = attempt->stage;
    struct stage_entry *entry = &attempt->entry;
    entry->error = *failure;
    entry->reused = false;
    entry->state = STATE_FAILED;
    if (!stage->run->killed) {
        error_prefix(&entry->error, "stage \"%s\": ", stage->record->name);
        return;
    }
    *entry = attempt->last;
    entry->reused = false;
    entry->error = (struct error){ECANCELED, "the run was killed; `start` resumes it"};
    end_as(attempt, STATE_KILLED, "the run was killed");
    attempt->is_unchanged = stage->run->kind == RUN_ON_DEMAND;
}

static void record_outcome(struct stage_attempt *attempt)
{
    struct stage_run *stage = attempt->stage;
    struct stage_entry *entry = &attempt->entry;
    bool keeps_outputs = entry->state == STATE_KILLED || entry->reused;
    if (!keeps_outputs) {
        entry->nanos = stage->is_running ? clock_nanos(CLOCK_MONOTONIC) - stage->started_nanos : 0;
        memcpy(entry->last_status, stage->last_status, sizeof entry->last_status);
    }
    if (!keeps_outputs && entry->state != STATE_SUCCEEDED) {
        entry->output = (struct id){0};
        entry->rows = 0;
    }
    entry->staged = entry->state == STATE_SUCCEEDED ? (struct id){0} : attempt->last.staged;
    entry->staged_for = attempt->last.staged_for;
    struct error failure = {0};
    if (record(attempt, entry, keeps_outputs ? stage->record->counters : stage->counters,
               &failure) == 0) {
        if (entry->state == STATE_SUCCEEDED && !entry->reused)
            stage_output_trim(
                &(struct stage_output){.folder = output_folder(jobs_of(attempt), entry->output)});
        return;
    }
    /* The state database keeps what it had, but that is not to be served. */
    if (!entry->error.code)
        entry->error = failure;
    entry->state = STATE_FAILED;
    entry->output = (struct id){0};
    entry->staged = attempt->last.staged;
    HOLD_LOCK(jobs_of(attempt));
    stage->record->entry = *entry;
}

static void log_end(const struct stage_attempt *attempt)
{
    const struct stage_entry *entry = &attempt->entry;
    struct stage_run *stage = attempt->stage;
    if (entry->state == STATE_FAILED)
        run_log(stage->run, true, "failed: %s", entry->error.message);
    else if (entry->state == STATE_SUCCEEDED && !entry->reused)
        work_log(&stage->work, "succeeded, with %" PRId64 " row%s in %.2f s", entry->rows,
                 entry->rows == 1 ? "" : "s", (double)entry->nanos / NANOS_PER_SECOND);
    else
        work_log(&stage->work, "%s, because %s",
                 entry->reused ? "reused" : STATE_NAMES[entry->state], entry->reason);
}

static bool is_cancelled(struct cancel_token *cancel_token)
{
    return ((struct stage_attempt *)cancel_token)->stage->progress.cancelled;
}

void stage_perform(struct stage_run *stage)
{
    struct job_run *run = stage->run;
    struct stage_attempt attempt = {{is_cancelled}, stage, .last = stage->record->entry};
    struct stage_entry *entry = &attempt.entry;
    struct error failure = {0};
    *entry = attempt.last;
    entry->state = STATE_NEW;
    entry->reused = false;
    entry->error = (struct error){0};
    *entry->reason = '\0';
    cancel_token_adopt(&attempt.cancel_token);
    stage->counters = json_object();
    if ((stage->counters ? advance(&attempt, &failure) : error_no_memory(&failure)) < 0)
        fail(&attempt, &failure);
    if (!attempt.refusal.code && !attempt.is_unchanged) {
        record_outcome(&attempt);
        log_end(&attempt);
    }
    cancel_token_adopt(NULL);
    HOLD_LOCK(run->job->jobs);
    if (attempt.refusal.code)
        run->job->refusal = attempt.refusal;
    else if (entry->error.code)
        error_copy(&run->failure, &entry->error);
    stage->record->verdict = attempt.refusal.code ? attempt.refusal : entry->error;
    stage->record->verdict_serial = run->job->serial;
    stage->state = attempt.refusal.code ? STATE_NEW : entry->state;
    json_decref(stage->counters);
    stage->counters = NULL;
    stage->is_running = false;
    stage->is_ended = true;
    pthread_cond_broadcast(&run->job->jobs->changed);
    wait_list_wake(&run->job->for_change);
}
