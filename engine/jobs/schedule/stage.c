/* One stage of a run: whether it runs and why, and the recording of how it ended. */
#include "engine/base/clock.h"
#include "engine/jobs/output/stage_output.h"
#include "engine/jobs/state/fingerprint.h"

#include <inttypes.h>
#include <stdarg.h>

struct course {
    struct patience patience;
    struct stage_run *self;
    struct stage_entry last;  /* as it stands in the ledger */
    struct stage_entry entry; /* as it will */
    bool is_unchanged;        /* it is not even to be recorded */
    struct error refusal;     /* likewise, if set */
};

static struct jobs *jobs_of(const struct course *course)
{
    return course->self->run->job->jobs;
}

PRINTF_LIKE(3)
static int end_as(struct course *course, enum job_state state, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(course->entry.reason, sizeof course->entry.reason, format, args);
    va_end(args);
    course->entry.state = state;
    return STOP;
}

/* Ends the stage if one of its needs is not met. A failure outweighs a skip. */
static int check_needs(struct course *course)
{
    const struct stage_run *stages = course->self->run->stages;
    const struct need *unmet = NULL;
    for (const struct need *need = course->self->work.stage->needs; need; need = need->next) {
        bool is_met = false;
        for (uint32_t i = 0; i < need->count; i++) {
            const struct stage_run *other = &stages[need->stages[i]];
            if (other->state == STATE_NEW) {
                course->refusal = other->record->verdict;
                return STOP;
            }
            if (other->state == STATE_FAILED || other->state == STATE_DEPENDENT_FAILED) {
                course->entry.error = other->record->verdict;
                return end_as(course, STATE_DEPENDENT_FAILED, "%s failed", other->record->name);
            }
            is_met |= other->state == STATE_SUCCEEDED;
        }
        unmet = is_met ? unmet : need;
    }
    if (!unmet)
        return 0;
    return end_as(course, STATE_SKIPPED, "%s %s skipped", unmet->names,
                  unmet->count > 1 ? "were all" : "was");
}

struct question {
    struct work *work;
    const char *path;
    bool has_row;
};

static int ask(void *argument, struct error *err)
{
    struct question *question = argument;
    SCOPED_BUFFER query = {0};
    SCOPED_BUFFER count = {0};
    struct memory_output output = memory_output_into(&count);
    struct leaf leaf;
    leaf_find(question->work->engine->catalog, "count", &leaf);
    buffer_printf(&query, "%s/head:1", question->path);
    if (buffer_check(&query, err) < 0 ||
        work_query(question->work, query.data, leaf, &output.base, err) < 0)
        return error_status(err);
    question->has_row = *count.data != '0';
    return 0;
}

static int check_conditions(struct course *course, struct error *err)
{
    struct work *work = &course->self->work;
    for (enum stage_key key = KEY_WHEN; key <= KEY_UNLESS; key++) {
        struct question question = {work, work->stage->values[key], false};
        if (!question.path)
            continue;
        if (work_retry_timed(work, STAGE_KEYS[key], ask, &question, err) < 0) {
            error_prefix(err, "%s: ", STAGE_KEYS[key]);
            return error_status(err);
        }
        if (question.has_row != (key == KEY_WHEN))
            return end_as(course, STATE_SKIPPED, "%s = %s has %s", STAGE_KEYS[key],
                          excerpt_of(text_of(question.path)).text,
                          question.has_row ? "a row" : "no row");
    }
    work->is_unsteady = false;
    return 0;
}

static int take_fingerprints(void *argument, struct error *err)
{
    struct course *course = argument;
    struct stage_run *self = course->self;
    struct fingerprint inputs;
    if (fingerprint_definition(&self->work, &self->run->spec, &course->entry.definition, err) < 0 ||
        fingerprint_inputs(&self->work, &inputs, err) < 0)
        return error_status(err);
    course->entry.inputs = inputs.key;
    course->entry.reads_server = inputs.reads_server;
    return 0;
}

static int take_gate(void *argument, struct error *err)
{
    struct course *course = argument;
    struct stage_run *self = course->self;
    struct fingerprint gate;
    int status = fingerprint_gate(&self->work, self->run->job, &self->run->spec, &gate, err);
    course->entry.gate = gate.key;
    return status;
}

/* NULL if its outputs can be reused. */
static const char *reason_to_run(const struct course *course)
{
    const struct job_run *run = course->self->run;
    const struct stage_entry *last = &course->last, *now = &course->entry;
    bool is_owed = run->kind != RUN_ON_DEMAND && last->round != run->entry.round;
    if (is_owed && run->entry.is_rerun)
        return "rerun runs every stage";
    if (!*last->output.text)
        return last->state == STATE_NEW       ? "it had not run"
               : last->state == STATE_SKIPPED ? "it was skipped last time"
                                              : "it did not finish last time";
    if (!cache_key_equal(last->definition, now->definition))
        return "its definition changed";
    if (cache_key_equal(last->inputs, OUTPUT_REMOVED))
        return "an output was removed";
    if (!cache_key_equal(last->inputs, now->inputs))
        return "its inputs changed";
    if (is_owed && stage_has_commands(course->self->work.stage))
        return "it runs commands, which can change unseen";
    return is_owed && now->reads_server ? "it reads a database, which can change unseen" : NULL;
}

/* The names that `each` gives are known only now. */
static int claim_output_names(struct course *course, struct id output, struct error *err)
{
    struct job_run *run = course->self->run;
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER names = {0};
    if (course->self->work.stage->values[KEY_EACH] &&
        folder_names(path_of("%s/out", output_folder(jobs_of(course), output).text).text, &arena,
                     &names, err) < 0)
        return error_status(err);
    HOLD_LOCK(jobs_of(course));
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
static int record(struct course *course, const struct stage_entry *entry, json_t *counters,
                  struct error *err)
{
    struct stage_record *stored = course->self->record;
    struct jobs *jobs = jobs_of(course);
    ledger_begin(jobs->ledger, err);
    ledger_put_stage(jobs->ledger, course->self->work.job, stored->name, entry, counters, err);
    if (ledger_commit(jobs->ledger, err) < 0)
        return error_status(err);
    const struct id old[] = {course->last.output, course->last.staged};
    pthread_mutex_lock(&jobs->lock);
    stored->entry = course->last = *entry;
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

static struct cache_key staging_key(const struct course *course)
{
    struct cache_key parts[] = {course->entry.inputs, {{(uint64_t)course->self->run->entry.round}}};
    return cache_key_extend(course->entry.definition, (struct text){(char *)parts, sizeof parts});
}

/* A command or a server may never give these rows again, so they outlast a crash in their write. */
static int stage_for_delivery(struct course *course, struct id id, struct error *err)
{
    struct stage_entry entry = course->last;
    entry.state = STATE_KILLED;
    entry.staged = id;
    entry.staged_for = staging_key(course);
    snprintf(entry.reason, sizeof entry.reason, "its write was cut short; `start` resumes it");
    return record(course, &entry, course->self->record->counters, err);
}

static void show_running(struct course *course, const char *reason)
{
    struct stage_run *self = course->self;
    end_as(course, STATE_SUCCEEDED, "%s", reason);
    work_log(&self->work, "running, because %s", reason);
    HOLD_LOCK(jobs_of(course));
    snprintf(self->reason, sizeof self->reason, "%s", reason);
    self->started_nanos = clock_nanos(CLOCK_MONOTONIC);
    self->is_running = true;
}

static int complete(struct course *course, struct product *product, struct error *err)
{
    struct stage_run *self = course->self;
    struct stage_entry *entry = &course->entry;
    if (claim_output_names(course, product->id, err) < 0 ||
        (self->work.stage->source &&
         (stage_for_delivery(course, product->id, err) < 0 || product_deliver(product, err) < 0)))
        return error_status(err);
    if (self->work.is_unsteady && !entry->reads_server)
        entry->inputs = INPUTS_UNSTEADY;
    entry->output = product->id;
    entry->rows = product->rows;
    entry->round = self->run->entry.round;
    return STOP;
}

static int resume_delivery(struct course *course, struct error *err)
{
    if (!*course->last.staged.text || course->self->run->kind == RUN_ON_DEMAND ||
        take_fingerprints(course, &(struct error){0}) < 0 ||
        !cache_key_equal(staging_key(course), course->last.staged_for))
        return 0;
    SCOPED_PRODUCT product = product_of(course->self, course->last.staged);
    int status = product_survey(&product, err);
    if (status == 0)
        status = product_is_partly_delivered(&product, err);
    if (status != 1) {
        HOLD_LOCK(jobs_of(course));
        json_object_clear(course->self->counters);
        return status;
    }
    show_running(course, "its write had begun when the run was cut short");
    return complete(course, &product, err);
}

static int produce(struct course *course, const char *reason, struct error *err)
{
    SCOPED_PRODUCT product = product_of(course->self, id_new());
    show_running(course, reason);
    int status =
        product_make(&product, err) < 0 ? error_status(err) : complete(course, &product, err);
    if (status < 0 && strcmp(course->last.staged.text, product.id.text) != 0)
        output_discard(jobs_of(course), product.id);
    return status;
}

static int reuse(struct course *course, struct error *err)
{
    course->entry.reused = true;
    if (claim_output_names(course, course->last.output, err) < 0)
        return error_status(err);
    return end_as(course, STATE_SUCCEEDED, "%s",
                  course->last.round == course->self->run->entry.round &&
                          course->self->run->kind != RUN_ON_DEMAND
                      ? "it had finished before this run was resumed"
                      : "its definition and inputs are unchanged");
}

static int advance(struct course *course, struct error *err)
{
    struct stage_run *self = course->self;
    struct work *work = &self->work;
    bool is_on_demand = self->run->kind == RUN_ON_DEMAND;
    if (self->run->killed)
        return error_set(err, ECANCELED, "killed");
    int status = check_needs(course);
    if (status && course->entry.state != STATE_SKIPPED)
        return status;
    if (is_on_demand && stage_is_current(work, self->run->job, &self->run->spec)) {
        course->is_unchanged = true;
        return end_as(course, *course->last.output.text ? STATE_SUCCEEDED : STATE_SKIPPED, "%s",
                      course->last.reason);
    }
    if (work_retry_timed(work, "listing", take_gate, course, err) < 0 || status ||
        (status = resume_delivery(course, err)))
        return err->code ? error_status(err) : status;
    /* Its own write may be what has turned its condition. */
    bool has_written = work->stage->source && *course->last.output.text && !is_on_demand &&
                       course->last.round == self->run->entry.round &&
                       take_fingerprints(course, &(struct error){0}) == 0 && !reason_to_run(course);
    if (!has_written && ((status = check_conditions(course, err)) ||
                         work_retry_timed(work, "listing", take_fingerprints, course, err) < 0))
        return err->code ? error_status(err) : status;
    const char *reason = reason_to_run(course);
    if (!reason)
        return reuse(course, err);
    if (!is_on_demand || !work->stage->source)
        return produce(course, reason, err);
    error_record(&course->refusal, EINVAL,
                 "stage \"%s\" is out of date and writes to %s, which a read never does; write "
                 "`start` to ctl",
                 work->stage->name, work->stage->values[KEY_INTO]);
    return STOP;
}

static void fail(struct course *course, const struct error *failure)
{
    struct stage_run *self = course->self;
    struct stage_entry *entry = &course->entry;
    entry->error = *failure;
    entry->reused = false;
    entry->state = STATE_FAILED;
    if (!self->run->killed) {
        error_prefix(&entry->error, "stage \"%s\": ", self->record->name);
        return;
    }
    *entry = course->last;
    entry->reused = false;
    entry->error = (struct error){ECANCELED, "the run was killed; `start` resumes it"};
    end_as(course, STATE_KILLED, "the run was killed");
    course->is_unchanged = self->run->kind == RUN_ON_DEMAND;
}

static void record_outcome(struct course *course)
{
    struct stage_run *self = course->self;
    struct stage_entry *entry = &course->entry;
    bool keeps_outputs = entry->state == STATE_KILLED || entry->reused;
    if (!keeps_outputs) {
        entry->nanos = self->is_running ? clock_nanos(CLOCK_MONOTONIC) - self->started_nanos : 0;
        memcpy(entry->last_status, self->last_status, sizeof entry->last_status);
    }
    if (!keeps_outputs && entry->state != STATE_SUCCEEDED) {
        entry->output = (struct id){0};
        entry->rows = 0;
    }
    entry->staged = entry->state == STATE_SUCCEEDED ? (struct id){0} : course->last.staged;
    entry->staged_for = course->last.staged_for;
    struct error failure = {0};
    if (record(course, entry, keeps_outputs ? self->record->counters : self->counters, &failure) ==
        0) {
        if (entry->state == STATE_SUCCEEDED && !entry->reused)
            product_trim(
                &(struct product){.folder = output_folder(jobs_of(course), entry->output)});
        return;
    }
    /* The ledger keeps what it had, but that is not to be served. */
    if (!entry->error.code)
        entry->error = failure;
    entry->state = STATE_FAILED;
    entry->output = (struct id){0};
    entry->staged = course->last.staged;
    HOLD_LOCK(jobs_of(course));
    self->record->entry = *entry;
}

static void log_end(const struct course *course)
{
    const struct stage_entry *entry = &course->entry;
    struct stage_run *self = course->self;
    if (entry->state == STATE_FAILED)
        run_log(self->run, true, "failed: %s", entry->error.message);
    else if (entry->state == STATE_SUCCEEDED && !entry->reused)
        work_log(&self->work, "succeeded, with %" PRId64 " row%s in %.2f s", entry->rows,
                 entry->rows == 1 ? "" : "s", (double)entry->nanos / NANOS_PER_SECOND);
    else
        work_log(&self->work, "%s, because %s",
                 entry->reused ? "reused" : STATE_NAMES[entry->state], entry->reason);
}

static bool is_cancelled(struct patience *patience)
{
    return ((struct course *)patience)->self->progress.cancelled;
}

void stage_perform(struct stage_run *self)
{
    struct job_run *run = self->run;
    struct course course = {{is_cancelled}, self, .last = self->record->entry};
    struct stage_entry *entry = &course.entry;
    struct error failure = {0};
    *entry = course.last;
    entry->state = STATE_NEW;
    entry->reused = false;
    entry->error = (struct error){0};
    *entry->reason = '\0';
    patience_adopt(&course.patience);
    self->counters = json_object();
    if ((self->counters ? advance(&course, &failure) : error_no_memory(&failure)) < 0)
        fail(&course, &failure);
    if (!course.refusal.code && !course.is_unchanged) {
        record_outcome(&course);
        log_end(&course);
    }
    patience_adopt(NULL);
    HOLD_LOCK(run->job->jobs);
    if (course.refusal.code)
        run->job->refusal = course.refusal;
    else if (entry->error.code)
        error_copy(&run->failure, &entry->error);
    self->record->verdict = course.refusal.code ? course.refusal : entry->error;
    self->record->verdict_serial = run->job->serial;
    self->state = course.refusal.code ? STATE_NEW : entry->state;
    json_decref(self->counters);
    self->counters = NULL;
    self->is_running = false;
    self->is_ended = true;
    pthread_cond_broadcast(&run->job->jobs->changed);
}
