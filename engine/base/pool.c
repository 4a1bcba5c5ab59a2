#include "engine/base/pool.h"

#include <signal.h>
#include <stdlib.h>

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct pool_job *first, **last;
    bool stopping;
    unsigned thread_count;
    pthread_t threads[];
};

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *err)
{
    pthread_t detached;
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_attr_setsigmask_np(&attributes, &all);
    if (!thread)
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    errno = pthread_create(thread ? thread : &detached, &attributes, run, argument);
    int status = errno ? error_from_errno(err, "start", "a thread") : 0;
    pthread_attr_destroy(&attributes);
    return status;
}

static void *work(void *argument)
{
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        struct pool_job *job = pool->first;
        if (!job) {
            pthread_cond_wait(&pool->has_work, &pool->lock);
            continue;
        }
        pool->first = job->next;
        if (!pool->first)
            pool->last = &pool->first;
        pthread_mutex_unlock(&pool->lock);
        job->run(job);
        pthread_mutex_lock(&pool->lock);
        job->done = true;
        if (job->waiter)
            pthread_cond_signal(job->waiter);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct pool *pool_start(unsigned threads, struct error *err)
{
    struct pool *pool = calloc(1, sizeof *pool + threads * sizeof pool->threads[0]);
    if (!pool) {
        error_no_memory(err);
        return NULL;
    }
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pool->last = &pool->first;
    for (; pool->thread_count < threads; pool->thread_count++) {
        if (thread_start(&pool->threads[pool->thread_count], work, pool, err) < 0) {
            pool_stop(pool);
            return NULL;
        }
    }
    return pool;
}

void pool_submit(struct pool *pool, struct pool_job *job)
{
    *job = (struct pool_job){.run = job->run};
    pthread_mutex_lock(&pool->lock);
    *pool->last = job;
    pool->last = &job->next;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->has_work);
}

void pool_wait(struct pool *pool, struct pool_job *job)
{
    pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&pool->lock);
    job->waiter = &finished;
    while (!job->done)
        pthread_cond_wait(&finished, &pool->lock);
    job->waiter = NULL;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_destroy(&finished);
}

void pool_stop(struct pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool);
}
