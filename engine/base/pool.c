#include "engine/base/pool.h"

#include "engine/base/clock.h"
#include "engine/base/credentials.h"
#include "engine/base/timer.h"
#include "engine/base/waiting.h"

#include <stdlib.h>
#include <unistd.h>

/* A worker's turn; how often those that overstay it are examined; a new owner's head start. */
static const int64_t TURN_NANOS = 4 * NANOS_PER_MILLI, WATCH_NANOS = 8 * NANOS_PER_MILLI,
                     HEAD_START_NANOS = 50 * NANOS_PER_MILLI;
enum { MOST_BLOCKED = 256 };

enum worker_state { IDLE, RUNNING, PAUSED, BLOCKED, WORKER_STATES };

/* What the pool holds for one user, or for one owner of a user, for as long as it has jobs. */
struct share {
    struct share *next, *user;
    uint64_t key;
    unsigned jobs; /* queued or begun */
    unsigned workers[WORKER_STATES];
    int64_t turn; /* when it last got a worker */
    struct pool_job *first, *last;
};

struct worker {
    struct worker *next;
    struct pool *pool;
    pid_t thread;
    pthread_cond_t may_run;
    _Atomic enum worker_state state;
    _Atomic int64_t turn;
    struct pool_job *job;
    struct share *share;
    uint64_t serial; /* of its job, among those begun */
    bool was_asleep; /* when last examined in this turn */
};

struct pool {
    unsigned threads;
    struct timer watch;
    _Atomic bool is_contended;  /* a running worker may have to give way */
    _Atomic int64_t idle_since; /* INT64_MAX while a job is running */
    pthread_mutex_t lock;       /* guards the rest, and the shares and workers */
    pthread_cond_t has_shrunk;
    struct share *users, *shares;
    struct share spare_user, spare_share; /* stand in for those that memory is lacking for */
    struct worker *first;
    unsigned workers[WORKER_STATES];
    uint64_t serial;
    bool is_stopping, has_ended;
    pthread_t last_ended; /* with has_ended: each worker that ends joins the one before it */
};

static _Thread_local struct worker *own_worker;
static _Thread_local unsigned waiting_depth;

static unsigned count_unblocked(const unsigned *workers)
{
    return workers[RUNNING] + workers[PAUSED];
}

static void set_state(struct worker *worker, enum worker_state state)
{
    unsigned *counts[] = {worker->pool->workers, worker->share->workers,
                          worker->share->user->workers};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        counts[i][worker->state]--;
        counts[i][state]++;
    }
    worker->state = state;
}

static struct share *share_take(struct share **list, struct share *user, uint64_t key,
                                struct share *spare)
{
    struct share *share = *list;
    while (share && (share->key != key || share->user != user))
        share = share->next;
    if (!share && !(share = calloc(1, sizeof *share)))
        share = spare;
    if (!share->jobs++) {
        *share = (struct share){*list, user, key, 1,
                                .turn = clock_nanos(CLOCK_MONOTONIC) - HEAD_START_NANOS};
        *list = share;
    }
    return share;
}

static void share_drop(struct share **link, struct share *share, const struct share *spare)
{
    if (--share->jobs)
        return;
    while (*link != share)
        link = &(*link)->next;
    *link = share->next;
    if (share != spare)
        free(share);
}

static void forget_job(struct pool *pool, struct share *share)
{
    struct share *user = share->user;
    bool is_last = share->jobs == 1;
    share_drop(&pool->shares, share, &pool->spare_share);
    if (is_last)
        share_drop(&pool->users, user, &pool->spare_user);
}

/* A paused job keeps its memory, so few may be begun; but an owner's first goes ahead. */
static bool is_ready(const struct pool *pool, const struct share *share)
{
    unsigned own = count_unblocked(share->workers);
    return share->workers[PAUSED] ||
           (share->first && own + share->workers[BLOCKED] < 2 * pool->threads + 2 &&
            count_unblocked(pool->workers) < (own ? 2 * pool->threads : 4 * pool->threads + 8) &&
            pool->workers[BLOCKED] < 2 * pool->threads + MOST_BLOCKED);
}

static bool precedes(const struct share *a, const struct share *b)
{
    if (a->user != b->user)
        return precedes(a->user, b->user);
    return a->workers[RUNNING] != b->workers[RUNNING] ? a->workers[RUNNING] < b->workers[RUNNING]
                                                      : a->turn <= b->turn;
}

static struct share *choose_share(const struct pool *pool)
{
    struct share *best = NULL;
    for (struct share *share = pool->shares; share; share = share->next)
        if (is_ready(pool, share) && (!best || precedes(share, best)))
            best = share;
    return best;
}

static void *work(void *argument);

static struct worker *add_worker(struct pool *pool, struct error *err)
{
    struct worker *worker = calloc(1, sizeof *worker);
    if (worker)
        *worker = (struct worker){.next = pool->first, .pool = pool};
    if ((worker ? thread_start(&(pthread_t){0}, work, worker, err) : error_no_memory(err)) < 0) {
        free(worker);
        return NULL;
    }
    pool->workers[IDLE]++;
    return pool->first = worker;
}

/* The worker of the share's oldest paused job, or else one that is given its next job. */
static struct worker *choose_worker(struct pool *pool, struct share *share)
{
    struct worker *best = NULL;
    bool resumes = share->workers[PAUSED];
    for (struct worker *each = pool->first; each; each = each->next)
        if (resumes ? each->state == PAUSED && each->share == share &&
                          (!best || each->serial < best->serial)
                    : each->state == IDLE && (!best || each == own_worker))
            best = each;
    if (resumes || (!best && !(best = add_worker(pool, &(struct error){0}))))
        return best;
    best->job = share->first;
    best->job->share = NULL;
    best->share = share;
    best->serial = pool->serial++;
    share->first = share->first->next;
    return best;
}

/* Hands out the turns that are free. Called with the lock held, after every change. */
static void dispatch(struct pool *pool)
{
    struct share *share;
    struct worker *worker;
    while ((share = choose_share(pool)) && pool->workers[RUNNING] < pool->threads &&
           (worker = choose_worker(pool, share))) {
        worker->turn = share->turn = share->user->turn = clock_nanos(CLOCK_MONOTONIC);
        worker->was_asleep = false;
        set_state(worker, RUNNING);
        pthread_cond_signal(&worker->may_run);
    }
    if (pool->workers[RUNNING] || pool->idle_since == INT64_MAX)
        pool->idle_since = pool->workers[RUNNING] ? INT64_MAX : clock_nanos(CLOCK_MONOTONIC);
    bool is_shared = pool->shares && pool->shares->next;
    pool->is_contended =
        is_shared || pool->workers[BLOCKED] || count_unblocked(pool->workers) > pool->threads;
    /* A lone run gains nothing by passing its own blocked tasks, unless it found no thread. */
    if (share && (is_shared || share->workers[PAUSED] || share->first->is_detached ||
                  pool->workers[RUNNING] < pool->threads))
        timer_set(&pool->watch, WATCH_NANOS);
}

/* Any call may block, as on a stalled filesystem, so the kernel is asked which workers do. */
static void take_turns_of_blocked(struct timer *watch)
{
    struct pool *pool = CONTAINER_OF(watch, struct pool, watch);
    pthread_mutex_lock(&pool->lock);
    int64_t now = clock_nanos(CLOCK_MONOTONIC);
    for (struct worker *each = pool->first; each; each = each->next) {
        bool is_asleep = each->state == RUNNING && now - each->turn > WATCH_NANOS &&
                         thread_is_asleep(each->thread);
        if (is_asleep && each->was_asleep)
            set_state(each, BLOCKED);
        each->was_asleep = is_asleep;
    }
    dispatch(pool);
    pthread_mutex_unlock(&pool->lock);
}

static void run_job(struct worker *self)
{
    struct pool *pool = self->pool;
    struct pool_job *job = self->job;
    bool is_detached = job->is_detached;
    credentials_adopt(job->credentials);
    pthread_mutex_unlock(&pool->lock);
    job->run(job);
    pthread_mutex_lock(&pool->lock);
    if (!is_detached)
        job->done = true;
    if (!is_detached && job->waiter)
        pthread_cond_signal(job->waiter);
    set_state(self, IDLE);
    forget_job(pool, self->share);
    dispatch(pool);
}

static void *work(void *argument)
{
    struct worker *self = own_worker = argument;
    struct pool *pool = self->pool;
    pthread_mutex_lock(&pool->lock);
    self->thread = gettid();
    while (self->state != IDLE || (!pool->is_stopping && pool->workers[IDLE] <= 2 * pool->threads))
        if (self->state == IDLE)
            pthread_cond_wait(&self->may_run, &pool->lock);
        else
            run_job(self);
    struct worker **link = &pool->first;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    pool->workers[IDLE]--;
    free(self);
    pthread_t earlier = pool->last_ended;
    bool has_earlier = pool->has_ended;
    pool->last_ended = pthread_self();
    pool->has_ended = true;
    pthread_cond_signal(&pool->has_shrunk);
    pthread_mutex_unlock(&pool->lock);
    if (has_earlier)
        pthread_join(earlier, NULL);
    return NULL;
}

struct pool *pool_start(unsigned threads, struct error *err)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool) {
        error_no_memory(err);
        return NULL;
    }
    pool->threads = threads;
    bool is_whole = timer_start(&pool->watch, take_turns_of_blocked, err) == 0;
    pthread_mutex_lock(&pool->lock);
    while (is_whole && pool->workers[IDLE] < threads)
        is_whole = add_worker(pool, err);
    pthread_mutex_unlock(&pool->lock);
    if (!is_whole)
        pool_stop(pool);
    return is_whole ? pool : NULL;
}

static void change_own_state(enum worker_state state)
{
    struct worker *self = own_worker;
    pthread_mutex_lock(&self->pool->lock);
    set_state(self, state);
    dispatch(self->pool);
    while (self->state == PAUSED)
        pthread_cond_wait(&self->may_run, &self->pool->lock);
    pthread_mutex_unlock(&self->pool->lock);
}

void pool_yield(void)
{
    const struct worker *self = own_worker;
    if (self && self->pool->is_contended && !waiting_depth &&
        (self->state == BLOCKED || clock_nanos(CLOCK_MONOTONIC) - self->turn > TURN_NANOS))
        change_own_state(PAUSED);
}

void waiting_begin(void)
{
    if (waiting_depth++ == 0 && own_worker)
        change_own_state(BLOCKED);
}

/* The caller may hold a lock, so it runs out of turn until it next yields. */
void waiting_end(void)
{
    if (--waiting_depth == 0 && own_worker)
        change_own_state(RUNNING);
}

static void enqueue(struct pool *pool, struct pool_job *job, uint64_t owner)
{
    uint64_t uid = credentials_user(job->credentials);
    struct share *user = share_take(&pool->users, NULL, uid, &pool->spare_user),
                 *share = share_take(&pool->shares, user, owner, &pool->spare_share);
    /* A user's jobs are its shares. */
    if (share->jobs > 1)
        share_drop(&pool->users, user, &pool->spare_user);
    job->share = share;
    *(share->first ? &share->last->next : &share->first) = job;
    share->last = job;
    dispatch(pool);
}

unsigned pool_threads(const struct pool *pool)
{
    return pool->threads;
}

void pool_submit(struct pool *pool, struct pool_job *job)
{
    bool is_nested = own_worker && own_worker->pool == pool;
    *job = (struct pool_job){.run = job->run, .credentials = credentials_current()};
    uint64_t owner = is_nested ? own_worker->share->key : (uint64_t)gettid();
    pthread_mutex_lock(&pool->lock);
    enqueue(pool, job, owner);
    pthread_mutex_unlock(&pool->lock);
}

void pool_submit_detached(struct pool *pool, struct pool_job *job, uint64_t owner,
                          const struct credentials *credentials)
{
    pthread_mutex_lock(&pool->lock);
    *job = (struct pool_job){.run = job->run, .credentials = credentials, .is_detached = true};
    enqueue(pool, job, owner);
    pthread_mutex_unlock(&pool->lock);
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
    struct share *share = job->share;
    if (share) {
        struct pool_job *before = NULL;
        for (struct pool_job *each = share->first; each != job; each = each->next)
            before = each;
        *(before ? &before->next : &share->first) = job->next;
        share->last = job->next ? share->last : before;
        job->share = NULL;
        forget_job(pool, share);
    }
    pthread_mutex_unlock(&pool->lock);
    return share;
}

bool pool_is_working_for(struct pool *pool, pid_t thread)
{
    bool is_working = false;
    pthread_mutex_lock(&pool->lock);
    for (const struct share *share = pool->shares; share; share = share->next)
        is_working |=
            share->key == (uint64_t)thread && is_ready(pool, share) && !share->workers[RUNNING];
    for (const struct worker *each = pool->first; each && !is_working; each = each->next)
        is_working = each->state != IDLE && each->share->key == (uint64_t)thread &&
                     !thread_is_asleep(each->thread);
    pthread_mutex_unlock(&pool->lock);
    return is_working;
}

int64_t pool_idle_nanos(const struct pool *pool)
{
    int64_t since = pool->idle_since, now = clock_nanos(CLOCK_MONOTONIC);
    return MAX(now - since, 0);
}

void pool_stop(struct pool *pool)
{
    if (!pool)
        return;
    timer_stop(&pool->watch);
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = true;
    for (struct worker *each = pool->first; each; each = each->next)
        pthread_cond_signal(&each->may_run);
    while (pool->first)
        pthread_cond_wait(&pool->has_shrunk, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    /* A library frees what it keeps for a thread as that ends, and may be shut down next. */
    if (pool->has_ended)
        pthread_join(pool->last_ended, NULL);
    free(pool);
}
