#include "engine/base/pool.h"

#include "engine/base/credentials.h"
#include "engine/base/waiting.h"

#include <signal.h>
#include <stdlib.h>

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct pool_job *first, **last;
    bool stopping;
    pthread_cond_t has_shrunk;
    unsigned wanted, alive, waiting; /* of workers; those that wait on the outside do not count */
};

static _Thread_local struct pool *own_pool;

struct launch {
    void *(*run)(void *);
    void *argument;
    struct inherited_credentials inherited_credentials;
};

static void *launch_thread(void *argument)
{
    struct launch launch = *(struct launch *)argument;
    free(argument);
    credentials_inherit(launch.inherited_credentials);
    return launch.run(launch.argument);
}

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *err)
{
    struct launch *launch = malloc(sizeof *launch);
    if (!launch)
        return error_no_memory(err);
    *launch = (struct launch){run, argument, credentials_to_inherit()};
    pthread_t detached;
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV); /* blocked, it would end the process with no sanitizer's report */
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_attr_setsigmask_np(&attributes, &all);
    if (!thread)
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    errno = pthread_create(thread ? thread : &detached, &attributes, launch_thread, launch);
    /* Its EAGAIN means no room, which a reader of the mount could only be told as EIO. */
    errno = errno == EAGAIN ? ENOMEM : errno;
    int status = errno ? error_from_errno(err, "start", "a thread") : 0;
    if (status < 0)
        free(launch);
    pthread_attr_destroy(&attributes);
    return status;
}

static void *work(void *argument)
{
    struct pool *pool = argument;
    own_pool = pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping && pool->alive - pool->waiting <= pool->wanted) {
        struct pool_job *job = pool->first;
        if (!job) {
            pthread_cond_wait(&pool->has_work, &pool->lock);
            continue;
        }
        pool->first = job->next;
        if (!pool->first)
            pool->last = &pool->first;
        pthread_mutex_unlock(&pool->lock);
        credentials_adopt(job->credentials);
        job->run(job);
        pthread_mutex_lock(&pool->lock);
        job->done = true;
        if (job->waiter)
            pthread_cond_signal(job->waiter);
    }
    pool->alive--;
    /* This worker may have been woken for a job. */
    pthread_cond_signal(&pool->has_work);
    pthread_cond_signal(&pool->has_shrunk);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* With the lock held. */
static int fill(struct pool *pool, struct error *err)
{
    for (; pool->alive - pool->waiting < pool->wanted; pool->alive++)
        if (thread_start(NULL, work, pool, err) < 0)
            return error_status(err);
    return 0;
}

struct pool *pool_start(unsigned threads, struct error *err)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool) {
        error_no_memory(err);
        return NULL;
    }
    pool->last = &pool->first;
    pool->wanted = threads;
    pthread_mutex_lock(&pool->lock);
    int status = fill(pool, err);
    pthread_mutex_unlock(&pool->lock);
    if (status < 0)
        pool_stop(pool);
    return status < 0 ? NULL : pool;
}

/* With no spare to be had, the pool is only one worker short for a while. */
static void count_waiting(int change)
{
    static _Thread_local int depth;
    depth += change;
    if (!own_pool || depth != (change > 0))
        return;
    pthread_mutex_lock(&own_pool->lock);
    own_pool->waiting += (unsigned)change;
    fill(own_pool, &(struct error){0});
    pthread_mutex_unlock(&own_pool->lock);
}

void waiting_begin(void)
{
    count_waiting(1);
}

void waiting_end(void)
{
    count_waiting(-1);
}

void pool_submit(struct pool *pool, struct pool_job *job)
{
    *job = (struct pool_job){.run = job->run, .credentials = credentials_current()};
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

bool pool_withdraw(struct pool *pool, struct pool_job *job)
{
    pthread_mutex_lock(&pool->lock);
    struct pool_job **link = &pool->first;
    while (*link && *link != job)
        link = &(*link)->next;
    bool is_queued = *link;
    if (is_queued && !(*link = job->next))
        pool->last = link;
    pthread_mutex_unlock(&pool->lock);
    return is_queued;
}

void pool_stop(struct pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->has_work);
    while (pool->alive)
        pthread_cond_wait(&pool->has_shrunk, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    free(pool);
}
