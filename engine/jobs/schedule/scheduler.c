/*
 * Each job that is enabled has a thread that starts its runs, so a server that hangs holds up no
 * other job. It reads the job file and the wall clock afresh each time, since either may change.
 */
#include "engine/base/clock.h"
#include "engine/jobs/schedule/schedule.h"
#include "engine/jobs/state/fingerprint.h"

static const int64_t STILL_NANOS = NANOS_PER_SECOND, LOOK_NANOS = 250 * NANOS_PER_MILLI,
                     REMOTE_LOOK_NANOS = 10 * NANOS_PER_SECOND, CLOCK_NANOS = NANOS_PER_SECOND,
                     MOST_SETBACK_NANOS = 3 * 3600 * NANOS_PER_SECOND;
/* Looks at a large tree take at most this share of one processor. */
enum { LOOK_SHARE = 50 };

struct scheduler {
    struct cancel_token cancel_token;
    struct job *job;
    struct cache_key seen; /* the inputs, as they have been since `seen_since` */
    int64_t seen_since;
};

static bool is_over(const struct job *job)
{
    return job->jobs->is_stopping || !job->schedule.is_enabled;
}

static bool is_cancelled(struct cancel_token *cancel_token)
{
    const struct job *job = ((struct scheduler *)cancel_token)->job;
    HOLD_LOCK(job->jobs);
    return is_over(job);
}

static struct schedule_entry entry_of(const struct job *job)
{
    HOLD_LOCK(job->jobs);
    return job->schedule;
}

static struct cache_key basis_of(const struct job_spec *spec)
{
    const struct job_header *header = &spec->header;
    struct cache_key basis = {{zone_digest(header->zone)}};
    basis = cache_key_extend(basis, text_of(header->values[KEY_SCHEDULE]));
    for (uint32_t i = 0; header->timetable.kind == TIMETABLE_CHANGE && i < spec->count; i++)
        for (enum stage_key key = KEY_QUERY; key <= KEY_UNLESS; key++)
            if (key == KEY_QUERY || key == KEY_INTO || key >= KEY_WHEN)
                basis = cache_key_extend(basis, text_of(spec->stages[i].values[key] ?: ""));
    return basis;
}

static int64_t next_due(const struct job_header *header, int64_t after)
{
    return header->timetable.kind == TIMETABLE_CHANGE || !header->timetable.kind
               ? NEVER
               : timetable_next(&header->timetable, header->zone, after);
}

/* A time that cannot be stored still holds for this mount. */
static int store(struct job *job, struct schedule_entry entry, bool switches, struct error *err)
{
    struct state_db *state_db = job->jobs->state_db;
    state_db_begin(state_db, err);
    schedule_entry_put(state_db, job->name, &entry, switches, err);
    if (state_db_commit(state_db, err) < 0 && switches)
        return error_status(err);
    HOLD_LOCK(job->jobs);
    entry.is_enabled = switches ? entry.is_enabled : job->schedule.is_enabled;
    job->schedule = entry;
    pthread_cond_broadcast(&job->jobs->changed);
    return 0;
}

/* Does nothing while another run is under way; the time then stays due. */
static void launch(struct job *job, struct schedule_entry after)
{
    struct error failure = {0};
    pthread_mutex_lock(&job->jobs->lock);
    struct job_run *run = is_over(job) ? NULL : run_claim(job, RUN_START, &failure);
    if (run) {
        /* A run that failed stays as it is: the next time is for new parameters. */
        run->resumes &= job->schedule.is_pending;
        run->is_scheduled = after.is_pending = true;
        run->history.trigger = "schedule";
        job->schedule = run->schedule = after;
    }
    pthread_mutex_unlock(&job->jobs->lock);
    if (run)
        run_launch(run, NULL, &failure);
}

/* An interval keeps to its first beat, however late a run starts. */
static int64_t due_after_run(const struct job_header *header, int64_t due, int64_t now)
{
    const struct timetable *timetable = &header->timetable;
    return next_due(header, timetable->kind == TIMETABLE_INTERVAL
                                ? now - (now - due) % timetable->interval
                                : now);
}

/* Both return how long to wait. */
static int64_t look_at_clock(struct job *job, const struct job_header *header,
                             struct schedule_entry entry)
{
    int64_t now = clock_nanos(CLOCK_REALTIME), due = entry.due;
    if (now >= due) {
        entry.due = due_after_run(header, due, now);
        launch(job, entry);
        return LOOK_NANOS;
    }
    /* As in cron, a clock that is put back by hours has been wrong. */
    if (header->timetable.kind && due > next_due(header, now + MOST_SETBACK_NANOS)) {
        entry.due = next_due(header, now);
        store(job, entry, false, &(struct error){0});
    }
    return MIN(due - now, CLOCK_NANOS);
}

static int64_t look_at_inputs(struct scheduler *self, const struct job_spec *spec,
                              struct schedule_entry entry, bool is_edited)
{
    struct watched_inputs inputs;
    int64_t began = clock_nanos(CLOCK_MONOTONIC), cpu = clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    if (job_look_at_inputs(self->job, spec, &inputs, &(struct error){0}) < 0)
        return REMOTE_LOOK_NANOS;
    cpu = clock_nanos(CLOCK_THREAD_CPUTIME_ID) - cpu;
    bool is_news = !cache_key_equal(inputs.key, entry.inputs) && inputs.has_file;
    entry.inputs = inputs.key;
    if (!cache_key_equal(inputs.key, self->seen)) {
        self->seen = inputs.key;
        self->seen_since = clock_nanos(CLOCK_MONOTONIC);
    }
    if (is_edited) {
        store(self->job, entry, false, &(struct error){0});
    } else if ((is_news && began - self->seen_since >= STILL_NANOS) ||
               clock_nanos(CLOCK_REALTIME) >= entry.due) {
        entry.due = NEVER;
        launch(self->job, entry);
    }
    return MAX(!inputs.is_remote ? LOOK_NANOS
               : is_news         ? STILL_NANOS
                                 : REMOTE_LOOK_NANOS,
               cpu * LOOK_SHARE);
}

static int64_t look(struct scheduler *self)
{
    struct job *job = self->job;
    SCOPED_JOB_SPEC spec = {0};
    const struct job_header *header = &spec.header;
    bool is_sound = job_parse_spec(job, (struct text){0}, false, &spec, &(struct error){0}) == 0;
    bool is_busy = jobs_is_running(job->jobs, job->name);
    struct schedule_entry entry = entry_of(job);
    if (is_busy)
        return LOOK_NANOS;
    if (is_sound && !header->timetable.kind) {
        if (entry.due != NEVER || entry.basis.words[0])
            store(job, (struct schedule_entry){.due = NEVER}, false, &(struct error){0});
        return CLOCK_NANOS;
    }
    if (entry.is_pending) {
        launch(job, entry);
        return LOOK_NANOS;
    }
    bool is_change = header->timetable.kind == TIMETABLE_CHANGE;
    if (is_change && !is_sound)
        return CLOCK_NANOS;
    /* Saving a file starts nothing, so an edited schedule counts from now. */
    bool is_edited = header->timetable.kind && !cache_key_equal(entry.basis, basis_of(&spec));
    if (is_edited) {
        entry.basis = basis_of(&spec);
        entry.due = next_due(header, clock_nanos(CLOCK_REALTIME));
    }
    if (is_change)
        return look_at_inputs(self, &spec, entry, is_edited);
    if (is_edited)
        store(job, entry, false, &(struct error){0});
    /* A file that has lost its schedule to a fault fails the one run that was still due. */
    if (!header->timetable.kind)
        entry.basis = (struct cache_key){0};
    return look_at_clock(job, header, entry);
}

static void *keep_schedule(void *argument)
{
    struct scheduler self = {{is_cancelled}, .job = argument};
    struct job *job = self.job;
    struct jobs *jobs = job->jobs;
    cancel_token_adopt(&self.cancel_token);
    HOLD_LOCK(jobs);
    while (!is_over(job)) {
        pthread_mutex_unlock(&jobs->lock);
        int64_t pause = look(&self);
        struct timespec until = timespec_of(clock_nanos(CLOCK_MONOTONIC) + pause);
        pthread_mutex_lock(&jobs->lock);
        while (!is_over(job) &&
               pthread_cond_clockwait(&jobs->changed, &jobs->lock, CLOCK_MONOTONIC, &until) == 0)
            continue;
    }
    cancel_token_adopt(NULL);
    job->has_scheduler = false;
    job_drop_locked(job);
    jobs->threads--;
    pthread_cond_broadcast(&jobs->changed);
    return NULL;
}

/* With the lock held. */
static int start_scheduler(struct job *job, struct error *err)
{
    if (job->has_scheduler || is_over(job))
        return 0;
    if (thread_start(NULL, keep_schedule, job, err) < 0)
        return error_status(err);
    job->has_scheduler = true;
    job->references++;
    job->jobs->threads++;
    return 0;
}

int jobs_start_schedules(struct jobs *jobs, struct error *err)
{
    HOLD_LOCK(jobs);
    for (struct job *job = jobs->first; job; job = job->next)
        if (start_scheduler(job, err) < 0)
            return error_status(err);
    return 0;
}

/* Inputs that no run has seen count as changed. */
static int note_inputs(struct job *job, const struct job_spec *spec, struct schedule_entry *entry,
                       struct error *err)
{
    struct watched_inputs inputs;
    if (job_look_at_inputs(job, spec, &inputs, err) < 0)
        return error_status(err);
    if (!inputs.has_source)
        return error_set(err, EINVAL,
                         "%s:%u: the job reads no file, and a server's table shows no change; "
                         "give a time, such as 15m",
                         spec->file_name, spec->header.lines[KEY_SCHEDULE]);
    if (stages_are_current(job, spec, NULL, false))
        entry->inputs = inputs.key;
    /* Only once `new` has seen that there is no file does it take those that come and rotate. */
    for (uint32_t i = 0; i < spec->count && !inputs.has_file; i++)
        entry->due = stage_takes_new_files(&spec->stages[i]) ? 0 : entry->due;
    return 0;
}

int job_enable(struct job *job, const struct job_spec *spec, struct error *err)
{
    const struct job_header *header = &spec->header;
    if (job->is_lost)
        return error_copy(err, &job->entry.error);
    if (!header->timetable.kind)
        return error_set(err, EINVAL, "enable needs a line schedule = before the first stage");
    struct schedule_entry entry = {true, next_due(header, clock_nanos(CLOCK_REALTIME)),
                                   .basis = basis_of(spec)};
    if (!entry_of(job).is_enabled &&
        ((header->timetable.kind == TIMETABLE_CHANGE && note_inputs(job, spec, &entry, err) < 0) ||
         store(job, entry, true, err) < 0))
        return error_status(err);
    HOLD_LOCK(job->jobs);
    return start_scheduler(job, err);
}

int job_disable(struct job *job, struct error *err)
{
    return store(job, (struct schedule_entry){0}, true, err);
}
