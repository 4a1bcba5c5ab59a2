/*
 * Workers that many owners share. Only `threads` of them run at a time. They are divided evenly
 * between users, and then between each user's owners; one owner's jobs start in the order
 * submitted. A job that is paused in pool_yield(), or blocked, keeps its thread but lets another
 * run. A job never waits for a later job of its owner.
 */
#pragma once

#include "engine/base/threads.h"

/* Caller-owned, and untouched by the pool once pool_wait() has returned. */
struct pool_job {
    void (*run)(struct pool_job *job);
    struct pool_job *next;                 /* this and the rest: under the pool's lock */
    struct share *share;                   /* while it is queued */
    pthread_cond_t *waiter;                /* signalled when done */
    const struct credentials *credentials; /* whom it works for */
    bool is_detached, done;
};

struct pool *pool_start(unsigned threads, struct error *err);
unsigned pool_threads(const struct pool *pool);
/* The job's owner is the calling thread, or on a worker the owner of the job that it runs. */
void pool_submit(struct pool *pool, struct pool_job *job);
/* For a job that nobody waits for. The pool does not touch it once it has begun to run. */
void pool_submit_detached(struct pool *pool, struct pool_job *job, uint64_t owner,
                          const struct credentials *credentials);
void pool_wait(struct pool *pool, struct pool_job *job);
/* Takes back a job that has not started. If this is false, the job must be waited for. */
bool pool_withdraw(struct pool *pool, struct pool_job *job);
/* Call every few milliseconds in a long job, with no lock held. Harmless on other threads. */
void pool_yield(void);
/* Whether a job of that thread's is running, or lacks only its turn. */
bool pool_is_working_for(struct pool *pool, pid_t thread);
/* For how long no job has been running. */
int64_t pool_idle_nanos(const struct pool *pool);
void pool_stop(struct pool *pool); /* accepts NULL; no job may be queued */
