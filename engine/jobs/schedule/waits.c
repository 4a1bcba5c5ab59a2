/* Waiting for a job, and refusing a wait that could never end. */
#include "engine/base/clock.h"
#include "engine/jobs/schedule/schedule.h"
#include "engine/jobs/streaming/supervisor.h"

/* A command of one job is waiting for another. */
struct wait_edge {
    struct wait_edge *next;
    const char *from, *to;
};

struct waiter waiter_of(struct asker asker)
{
    return (struct waiter){asker, supervisor_job_of(asker.thread)};
}

static bool leads_to(const struct jobs *jobs, const char *from, const char *to)
{
    bool leads = !strcmp(from, to);
    for (const struct wait_edge *edge = jobs->waits; edge && !leads; edge = edge->next)
        leads = !strcmp(edge->from, from) && leads_to(jobs, edge->to, to);
    return leads;
}

int job_await_change(struct job *job, const struct waiter *waiter, struct error *err)
{
    struct jobs *jobs = job->jobs;
    struct cancel_token *cancel_token = waiter->asker.cancel_token;
    if (leads_to(jobs, job->name, waiter->own_job.text))
        return error_set(err, EDEADLK,
                         "a command of the job \"%s\" cannot wait for \"%s\", which waits for it",
                         waiter->own_job.text, job->name);
    struct wait_edge edge = {jobs->waits, waiter->own_job.text, job->name};
    jobs->waits = &edge;
    struct timespec deadline = timespec_of(clock_nanos(CLOCK_MONOTONIC) + 20 * NANOS_PER_MILLI);
    pthread_cond_clockwait(&jobs->changed, &jobs->lock, CLOCK_MONOTONIC, &deadline);
    pthread_mutex_unlock(&jobs->lock);
    bool is_cancelled = cancel_token && cancel_token->is_cancelled(cancel_token);
    pthread_mutex_lock(&jobs->lock);
    struct wait_edge **link = &jobs->waits;
    while (*link != &edge)
        link = &(*link)->next;
    *link = edge.next;
    return is_cancelled ? error_set(err, EINTR, "interrupted") : 0;
}

int jobs_wait(struct jobs *jobs, const char *name, struct asker asker, struct error *err)
{
    SCOPED_JOB *job = job_take(jobs, text_of(name), err);
    if (!job)
        return error_status(err);
    struct waiter waiter = waiter_of(asker);
    HOLD_LOCK(jobs);
    while (job->run)
        if (job_await_change(job, &waiter, err) < 0)
            return error_status(err);
    /* Otherwise a start that was refused would pass for the success before it. */
    if (job->is_start_refused)
        return error_set(err, EIO, "the last start was refused");
    if (job->entry.state == STATE_SUCCEEDED)
        return 0;
    return error_set(err, EIO, "%s",
                     job->entry.error.code ? job->entry.error.message : "the job has not run");
}
