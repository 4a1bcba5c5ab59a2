/* The words that `ctl` takes, and the removing and stopping of jobs. */
#include "engine/jobs/schedule/schedule.h"

static int start(struct job *job, enum run_kind kind, struct text given, struct asker *asker,
                 struct error *err)
{
    struct jobs *jobs = job->jobs;
    SCOPED_BUFFER own = {0};
    buffer_append_text(&own, given);
    if (buffer_check(&own, err) < 0)
        return error_status(err);
    pthread_mutex_lock(&jobs->lock);
    bool waits = job->run && (job->run->kind >= RUN_ON_DEMAND || job->run->has_concluded);
    int status = waits ? job_await_change(job, asker, err) : 0;
    struct job_run *run = status ? NULL : run_claim(job, kind, err);
    /* Until the run has begun. */
    job->is_start_refused |= run != NULL;
    pthread_mutex_unlock(&jobs->lock);
    if (!run)
        return status ?: error_status(err);
    SWAP(own, run->given);
    return run_launch(run, NULL, err);
}

static int kill_run(struct job *job, struct asker *asker)
{
    HOLD_LOCK(job->jobs);
    if (!job->run || (asker->job && asker->serial != job->serial))
        return 0;
    run_kill(job->run);
    /* The kill holds whether or not the asker can wait for its end. */
    return job_await_change(job, asker, &(struct error){0}) == -WOULD_WAIT ? -WOULD_WAIT : 0;
}

static int check(struct job *job, struct text given, bool enables, struct error *err)
{
    SCOPED_JOB_SPEC spec = {0};
    if (job_parse_spec(job, given, false, &spec, err) < 0 ||
        spec_link(job->jobs->catalog, job->name, &spec, err) < 0 ||
        job_check(job, &spec, jobs_files(job->jobs, job->name).text, err) < 0)
        return error_status(err);
    return enables ? job_enable(job, &spec, err) : 0;
}

static int obey(struct job *job, const char *line, struct asker *asker, struct error *err)
{
    struct text word = {line, strcspn(line, " \t")};
    SCOPED_BUFFER given = {0};
    if (!strcmp(line, "kill"))
        return kill_run(job, asker);
    if (!strcmp(line, "enable"))
        return check(job, (struct text){0}, true, err);
    if (!strcmp(line, "disable"))
        return job_disable(job, err);
    if (!text_is(word, "start") && !text_is(word, "rerun") && !text_is(word, "check"))
        return error_set(err, EINVAL,
                         "ctl takes start, rerun, kill, check, enable or disable, not \"%s\"",
                         excerpt_of(text_of(line)).text);
    if (assignments_read(line + word.size, &given, err) < 0) {
        HOLD_LOCK(job->jobs);
        job->is_start_refused |= !text_is(word, "check") && !job->run;
        return error_status(err);
    }
    return text_is(word, "check") ? check(job, buffer_text(&given), false, err)
                                  : start(job, text_is(word, "start") ? RUN_START : RUN_RERUN,
                                          buffer_text(&given), asker, err);
}

int jobs_start(struct jobs *jobs, const char *name, bool reruns, struct text given,
               struct asker *asker, struct error *err)
{
    SCOPED_JOB *job = job_take(jobs, text_of(name), err);
    return job ? start(job, reruns ? RUN_RERUN : RUN_START, given, asker, err) : error_status(err);
}

int jobs_control(struct jobs *jobs, const char *name, const char *line, struct asker *asker,
                 struct error *err)
{
    SCOPED_JOB *job = job_take(jobs, text_of(name), err);
    if (!job)
        return error_status(err);
    asker_identify(asker);
    if (obey(job, line, asker, err) == -WOULD_WAIT)
        return -WOULD_WAIT;
    if (err->code == ENOENT)
        err->code = EINVAL;
    if (err->code && jobs->settings.failures)
        failures_add(jobs->settings.failures, path_of("jobs/%s/ctl", name).text, err->message,
                     (struct cache_key){0}, (struct cache_key){0});
    HOLD_LOCK(jobs);
    job->refusal = *err;
    return err->code ? error_status(err) : 0;
}

int jobs_remove(struct jobs *jobs, const char *name, struct error *err)
{
    SCOPED_JOB *job = job_take(jobs, text_of(name), err);
    if (!job)
        return error_status(err);
    struct job_run *run = run_claim_idle(job, err);
    if (!run)
        return error_status(err);
    int status = job_erase(job, err);
    run_release(run);
    return status;
}

void jobs_stop(struct jobs *jobs)
{
    HOLD_LOCK(jobs);
    jobs->is_stopping = true;
    for (struct job *job = jobs->first; job; job = job->next)
        if (job->run)
            run_kill(job->run);
    pthread_cond_broadcast(&jobs->changed);
}

static void await_runs(struct jobs *jobs)
{
    HOLD_LOCK(jobs);
    while (jobs->threads)
        pthread_cond_wait(&jobs->changed, &jobs->lock);
}

void jobs_close(struct jobs *jobs)
{
    if (!jobs)
        return;
    jobs_stop(jobs);
    await_runs(jobs);
    jobs_free(jobs);
}
