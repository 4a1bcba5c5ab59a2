/*
 * The worker threads that all queries share. Jobs start in the order submitted; each query keeps
 * only a few in the queue, which makes that fair. A job never waits for another job or a reader.
 */
#pragma once

#include "engine/base/error.h"

#include <pthread.h>

/* Caller-owned, and untouched by the pool once pool_wait() has returned. */
struct pool_job {
    void (*run)(struct pool_job *job);
    struct pool_job *next;                 /* this and the rest: under the pool's lock */
    pthread_cond_t *waiter;                /* signalled when done */
    const struct credentials *credentials; /* the submitter's */
    bool done;
};

struct pool *pool_start(unsigned threads, struct error *err);
void pool_submit(struct pool *pool, struct pool_job *job);
void pool_wait(struct pool *pool, struct pool_job *job);
/* Takes back a job that has not started. If this is false, the job must be waited for. */
bool pool_withdraw(struct pool *pool, struct pool_job *job);
void pool_stop(struct pool *pool); /* accepts NULL; no job may be pending */

/* Starts a thread that takes no signals and has stack for the deepest query. NULL detaches it. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *err);
