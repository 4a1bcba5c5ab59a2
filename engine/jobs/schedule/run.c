/* One run of a job: it starts each stage, on a thread of its own, once its needs have ended. */
#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/jobs/increment/increment.h"
#include "engine/jobs/schedule/schedule.h"
#include "engine/run/admission.h"

#include <stdlib.h>

/* Stages often wait for commands or servers, so even a small machine takes a few at once. */
enum { LEAST_STAGES_AT_ONCE = 8 };

struct job_run *run_claim(struct job *job, enum run_kind kind, struct error *err)
{
    if (job->run || job->jobs->is_stopping) {
        error_record(err, EBUSY, "the job is running; `kill` stops it");
        return NULL;
    }
    struct job_run *run = calloc(1, sizeof *run);
    if (!run) {
        error_no_memory(err);
        return NULL;
    }
    run->job = job;
    run->kind = kind;
    run->entry = job->entry;
    run->resumes = job->entry.is_unfinished && kind == RUN_START;
    run->history = (struct run_entry){job->run_number + 1, clock_nanos(CLOCK_REALTIME),
                                      .trigger = kind == RUN_ON_DEMAND ? "read"
                                                 : kind == RUN_RERUN   ? "rerun"
                                                                       : "start"};
    run->folder = path_of("%s/runs/%s", job->jobs->settings.folder, id_new().text);
    run->files = path_of("%s/files", run->folder.text);
    run->stage_prefix = path_of("@%s.", job->name);
    run->log = -1;
    job->references++;
    job->serial++;
    return job->run = run;
}

struct job_run *run_claim_idle(struct job *job, struct error *err)
{
    pthread_mutex_lock(&job->jobs->lock);
    struct job_run *run = run_claim(job, RUN_NOTHING, err);
    pthread_mutex_unlock(&job->jobs->lock);
    return run;
}

void run_release(struct job_run *run)
{
    struct job *job = run->job;
    spark_sessions_end(&run->spark_sessions);
    folder_remove(run->folder.text);
    pthread_mutex_lock(&job->jobs->lock);
    job->run = NULL;
    wait_list_wake(&job->for_change);
    pthread_mutex_unlock(&job->jobs->lock);
    fd_drop(&run->log);
    spec_free(&run->spec);
    buffer_free(&run->given);
    key_table_free(&run->output_names);
    free(run);
    job_drop(&job);
}

void run_kill(struct job_run *run)
{
    run->killed = true;
    for (uint32_t i = 0; run->stages && i < run->spec.count; i++)
        run->stages[i].progress.cancelled = true;
}

static bool is_ready(const struct job_run *run, const struct stage_run *stage)
{
    if (!stage->is_wanted || stage->is_started)
        return false;
    for (const struct need *need = stage->work.stage->needs; need; need = need->next)
        for (uint32_t i = 0; i < need->count; i++)
            if (!run->stages[need->stages[i]].is_ended)
                return false;
    return true;
}

static void perform_admitted(void *stage)
{
    stage_perform(stage);
}

static void *perform(void *argument)
{
    struct stage_run *stage = argument;
    admission_run_stage(stage->run->job->jobs->engine->admission, &stage->progress,
                        perform_admitted, stage);
    return NULL;
}

/* With the lock held. Returns how many stages are at work. */
static unsigned start_ready_stages(struct job_run *run)
{
    struct jobs *jobs = run->job->jobs;
    struct stage_run *end = run->stages + run->spec.count;
    unsigned busy = 0, most = MAX(jobs->engine->threads, LEAST_STAGES_AT_ONCE);
    for (struct stage_run *stage = run->stages; stage < end; stage++) {
        if (stage->is_ended && !stage->is_joined)
            pthread_join(stage->thread, NULL);
        stage->is_joined = stage->is_ended;
        busy += stage->is_started && !stage->is_ended;
    }
    for (struct stage_run *stage = run->stages; stage < end && busy < most; stage++) {
        struct error failure = {0};
        if (!is_ready(run, stage))
            continue;
        stage->began = clock_nanos(CLOCK_REALTIME);
        stage->is_started = thread_start(&stage->thread, perform, stage, &failure) == 0;
        busy += stage->is_started;
        if (!busy)
            error_copy(&run->failure, &failure);
    }
    return busy;
}

static void *schedule(void *argument)
{
    struct job_run *run = argument;
    struct jobs *jobs = run->job->jobs;
    pthread_mutex_lock(&jobs->lock);
    while (start_ready_stages(run))
        pthread_cond_wait(&jobs->changed, &jobs->lock);
    pthread_mutex_unlock(&jobs->lock);
    run_conclude(run);
    run_call_hook(run);
    run_release(run);
    HOLD_LOCK(jobs);
    jobs->threads--;
    pthread_cond_broadcast(&jobs->changed);
    return NULL;
}

static void drop_other_records(struct job_run *run)
{
    struct jobs *jobs = run->job->jobs;
    for (struct stage_record **link = &run->job->records, *record; (record = *link);) {
        if (spec_find(&run->spec, text_of(record->name))) {
            link = &record->next;
            continue;
        }
        pthread_mutex_lock(&jobs->lock);
        *link = record->next;
        pthread_mutex_unlock(&jobs->lock);
        record_free(jobs, record);
    }
}

struct work run_work(struct job_run *run, const struct stage_spec *stage, struct progress *progress)
{
    const struct jobs *jobs = run->job->jobs;
    return (struct work){.observer = &job_observer,
                         .engine = jobs->engine,
                         .job = run->job->name,
                         .stage = stage,
                         .stage_prefix = run->stage_prefix.text,
                         .files = run->files.text,
                         .scratch = run->folder.text,
                         .mount_point = jobs->settings.mount_point,
                         .site = jobs->settings.site,
                         .spark_sessions = &run->spark_sessions,
                         .progress = progress,
                         .killed = &run->killed};
}

static struct stage_run *make_stages(struct job_run *run, const char *target, struct error *err)
{
    struct job *job = run->job;
    const struct job_spec *spec = &run->spec;
    const struct stage_spec *goal = target ? spec_find(spec, text_of(target)) : NULL;
    bool wanted[LIMIT_STAGES] = {0};
    if (goal)
        spec_mark_needed(spec, goal, wanted);
    else if (target)
        error_record(err, ENOENT, "the job has no stage \"%s\"", target);
    struct stage_run *stages = ARENA_NEW(&run->spec.arena, struct stage_run, spec->count);
    HOLD_LOCK(job->jobs);
    for (uint32_t i = 0; stages && i < spec->count; i++) {
        const struct stage_spec *stage = &spec->stages[i];
        struct stage_record *record = job_record(job, text_of(stage->name));
        stages[i] = (struct stage_run){run_work(run, stage, &stages[i].progress), run,
                                       record ? record : job_add_record(job, stage->name),
                                       .is_wanted = wanted[i] || !target};
        if (!stages[i].record ||
            (!stage->values[KEY_EACH] &&
             key_table_add(&run->output_names, text_of(stage->values[KEY_OUT])) == KEY_ABSENT))
            stages = NULL;
    }
    if (!stages)
        error_no_memory(err);
    return err->code ? NULL : stages;
}

/* A value that differs from the unfinished run's asks for a new one. */
static int load_spec(struct job_run *run, struct error *err)
{
    bool keeps = run->resumes || run->kind == RUN_ON_DEMAND;
    int status = job_parse_spec(run->job, buffer_text(&run->given), keeps, &run->spec, err);
    run->history.parameters = run->spec.header.to_keep;
    if (status < 0 || !run->resumes || !run->spec.header.departs_from_kept)
        return status;
    spec_free(&run->spec);
    run->spec = (struct job_spec){0};
    run->resumes = false;
    return load_spec(run, err);
}

/* Before the positions are given up, and before there is a rerun for `start` to resume. */
static int check_rerun(struct job_run *run, struct stage_run *stages, struct error *err)
{
    for (uint32_t i = 0; run->kind == RUN_RERUN && i < run->spec.count; i++)
        if (increment_check_rerun(&stages[i].work, err) < 0)
            return spec_blame(&run->spec, &run->spec.stages[i], KEY_NEW, err);
    return 0;
}

static void log_beginning(struct job_run *run, const char *target)
{
    SCOPED_BUFFER values = {0};
    assignments_print(run->history.parameters, &values);
    run_log(run, true, "%s%s%s%s%.*s", target ? "running on demand, for " : "",
            target ?: run->history.trigger, run->resumes ? ", which resumes an unfinished run" : "",
            values.size ? ", with " : "", (int)values.size, values.size ? values.data : "");
}

static int begin(struct job_run *run, const char *target, struct error *err)
{
    struct job *job = run->job;
    struct jobs *jobs = job->jobs;
    struct stage_run *stages = NULL;
    if (job->is_lost && run->kind != RUN_RERUN)
        return error_copy(err, &run->entry.error);
    load_spec(run, err);
    /* A scheduled run that is refused still has its hook called. */
    struct error failure = {0};
    if ((!err->code || run->is_scheduled) && run_copy_files(run, &failure) < 0)
        error_copy(err, &failure);
    if (err->code || spec_link(jobs->catalog, job->name, &run->spec, err) < 0 ||
        (!target && job_check(job, &run->spec, run->files.text, err) < 0) ||
        !(stages = make_stages(run, target, err)) || check_rerun(run, stages, err) < 0 ||
        run_open_log(run, err) < 0 || run_record_beginning(run, err) < 0)
        return error_status(err);
    drop_other_records(run);
    log_beginning(run, target);
    HOLD_LOCK(jobs);
    job->entry = run->entry;
    job->is_lost = false;
    if (jobs->is_stopping)
        return error_set(err, ECANCELED, "siftfs is ending");
    if (thread_start(NULL, schedule, run, err) < 0)
        return error_status(err);
    jobs->threads++;
    job->is_start_refused &= target != NULL;
    if (run->is_scheduled)
        job->refusal = (struct error){0};
    run->stages = stages;
    if (run->killed)
        run_kill(run);
    return 0;
}

int run_launch(struct job_run *run, const char *target, struct error *err)
{
    if (begin(run, target, err) == 0)
        return 0;
    if (run->is_scheduled && !cancel_is_requested()) {
        run_record_refusal(run, err);
        run_call_hook(run);
    }
    run_release(run);
    return error_status(err);
}
