#include "fs/parked.h"

#include "engine/base/clock.h"
#include "engine/base/hash.h"
#include "engine/base/timer.h"
#include "engine/query/lexer.h"
#include "fs/caller.h"
#include "fs/pins.h"

#include <stdlib.h>

/* How often /proc is asked about an interrupted caller: the more there are, the rarer for each. */
static const int64_t LOOK_NANOS = 20 * NANOS_PER_MILLI, MORE_FOR_EACH_NANOS = 5 * NANOS_PER_MILLI;

struct entry {
    struct parked parked;
    struct pool_job job;
    struct waker waker;
    const struct credentials *credentials;
    uint64_t source;
    /* Under the lock. While it runs or is woken, the request may have been answered and be gone. */
    enum { QUEUED, RUNNING, WOKEN_RUNNING, WAITING } state;
    LIST_ENTRY(entry) link;
    int64_t next_look;
    char text[];
};

struct parking {
    struct pool *pool;
    struct timer watch;
    _Atomic unsigned answering_in_session;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_emptied;
    LIST_HEAD(, entry) entries;
    unsigned count, interrupted;
};

static bool is_cancelled(struct cancel_token *cancel_token)
{
    const struct parked *parked = (struct parked *)cancel_token;
    pool_yield();
    return parked->mount->ending ||
           (fuse_req_interrupted(parked->request) && caller_is_ending(parked->caller));
}

/* Requests for one source share their turns, so a slow or stalled one holds up only its own. */
static uint64_t source_of(const char *path)
{
    const char *end = path;
    for (struct path name; *end; end += strlen(name.text), end += *end == '/') {
        name = path_of("%.*s", (int)strcspn(end, "/"), end);
        if (name_may_be_step(name.text))
            break;
    }
    return XXH3_64bits(path, (size_t)(end - path));
}

static void let_go(struct parked *parked, bool gave_up)
{
    asker_end(&parked->asker, gave_up);
    result_leave(parked->result);
    if (parked->used_node)
        node_release(&parked->mount->nodes, parked->used_node);
}

static void end_entry(struct entry *entry, bool gave_up)
{
    struct parking *parking = entry->parked.mount->parking;
    waker_cancel(&entry->waker);
    let_go(&entry->parked, gave_up);
    pthread_mutex_lock(&parking->lock);
    LIST_REMOVE(entry, link);
    free(entry);
    if (--parking->count == 0)
        pthread_cond_broadcast(&parking->has_emptied);
    pthread_mutex_unlock(&parking->lock);
}

/* With the lock held. An interrupt that came while it could not be looked at is made up for. */
static void set_aside(struct entry *entry, bool is_ready)
{
    struct parked *parked = &entry->parked;
    struct parking *parking = parked->mount->parking;
    entry->state = is_ready ? QUEUED : WAITING;
    if (parked->mount->ending || fuse_req_interrupted(parked->request))
        timer_set(&parking->watch, 0);
    if (is_ready)
        pool_submit_detached(parking->pool, &entry->job,
                             parked->result ? (uintptr_t)parked->result : entry->source,
                             entry->credentials);
}

static void wake(struct waker *waker)
{
    struct entry *entry = CONTAINER_OF(waker, struct entry, waker);
    struct parking *parking = entry->parked.mount->parking;
    pthread_mutex_lock(&parking->lock);
    if (entry->state == WAITING)
        set_aside(entry, true);
    else if (entry->state == RUNNING)
        entry->state = WOKEN_RUNNING;
    pthread_mutex_unlock(&parking->lock);
}

static void try_answer(struct pool_job *job)
{
    struct entry *entry = CONTAINER_OF(job, struct entry, job);
    struct parking *parking = entry->parked.mount->parking;
    pthread_mutex_lock(&parking->lock);
    entry->state = RUNNING;
    pthread_mutex_unlock(&parking->lock);
    cancel_token_adopt(&entry->parked.cancel_token);
    bool is_answered = entry->parked.answer(&entry->parked);
    cancel_token_adopt(NULL);
    if (is_answered) {
        end_entry(entry, false);
        return;
    }
    pthread_mutex_lock(&parking->lock);
    set_aside(entry, entry->state == WOKEN_RUNNING);
    pthread_mutex_unlock(&parking->lock);
}

/* The kernel interrupts a request only once, so after a harmless signal /proc must be watched. */
static bool has_given_up(struct parking *parking, struct entry *entry, int64_t now)
{
    bool is_due = entry->next_look <= now;
    if (is_due && caller_is_ending(entry->parked.caller))
        return true;
    if (is_due)
        entry->next_look = now + LOOK_NANOS + parking->interrupted * MORE_FOR_EACH_NANOS;
    timer_set(&parking->watch, MAX(entry->next_look - now, parking->interrupted * NANOS_PER_MILLI));
    return false;
}

static void dismiss_interrupted(struct timer *watch)
{
    struct parking *parking = CONTAINER_OF(watch, struct parking, watch);
    LIST_HEAD(, entry) dismissed = {0};
    unsigned interrupted = 0;
    int64_t now = clock_nanos(CLOCK_MONOTONIC);
    pthread_mutex_lock(&parking->lock);
    for (struct entry *entry = LIST_FIRST(&parking->entries), *next; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        bool is_ending = entry->parked.mount->ending;
        if ((entry->state != QUEUED && entry->state != WAITING) ||
            !(is_ending || fuse_req_interrupted(entry->parked.request)))
            continue;
        if (!(is_ending || has_given_up(parking, entry, now)) ||
            (entry->state == QUEUED && !pool_withdraw(parking->pool, &entry->job))) {
            interrupted++;
            continue;
        }
        entry->state = RUNNING;
        LIST_REMOVE(entry, link);
        LIST_INSERT_HEAD(&dismissed, entry, link);
    }
    parking->interrupted = interrupted;
    pthread_mutex_unlock(&parking->lock);
    for (struct entry *entry = LIST_FIRST(&dismissed), *next; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        reply_failure(entry->parked.request, EINTR);
        end_entry(entry, true);
    }
}

/* libfuse may call this after the reply, so it is not told which entry it is. */
static void on_interrupt(fuse_req_t request, void *parking)
{
    timer_set(&((struct parking *)parking)->watch, 0);
}

static void identify(struct parked *parked)
{
    parked->cancel_token.is_cancelled = is_cancelled;
    parked->mount = mount_of(parked->request);
    parked->asker.thread = parked->caller = fuse_req_ctx(parked->request)->pid;
}

void park(struct parked *parked)
{
    identify(parked);
    struct parking *parking = parked->mount->parking;
    const char *text = parked->text ? parked->text : "";
    struct entry *entry = malloc(sizeof *entry + strlen(text) + 1);
    if (!entry) {
        reply_failure(parked->request, ENOMEM);
        let_go(parked, true);
        return;
    }
    *entry = (struct entry){.parked = *parked,
                            .job.run = try_answer,
                            .waker.wake = wake,
                            .credentials = credentials_current(),
                            .source = source_of(parked->node ? parked->node->path : text)};
    entry->parked.text = memcpy(entry->text, text, strlen(text) + 1);
    entry->parked.asker.waker = &entry->waker;
    fuse_req_interrupt_func(parked->request, on_interrupt, parking);
    pthread_mutex_lock(&parking->lock);
    LIST_INSERT_HEAD(&parking->entries, entry, link);
    parking->count++;
    set_aside(entry, true);
    pthread_mutex_unlock(&parking->lock);
}

unsigned parking_session_threads(const struct mount *mount)
{
    return 2 * mount->setup->engine.threads + 8;
}

/* A request of our own, made by a thread of the pool, must not queue behind that thread. */
void park_if_busy(struct parked *parked)
{
    identify(parked);
    _Atomic unsigned *answering = &parked->mount->parking->answering_in_session;
    if (++*answering <= parking_session_threads(parked->mount) / 2 || caller_is_us(parked->caller))
        parked->answer(parked);
    else
        park(parked);
    --*answering;
}

int parking_start(struct mount *mount, struct error *err)
{
    struct parking *parking = mount->parking = calloc(1, sizeof *parking);
    if (!parking)
        return error_no_memory(err);
    parking->pool = pool_start(mount->setup->engine.threads, err);
    return parking->pool ? timer_start(&parking->watch, dismiss_interrupted, err)
                         : error_status(err);
}

void parking_stop(struct mount *mount)
{
    struct parking *parking = mount->parking;
    mount->ending = true;
    if (!parking)
        return;
    timer_set(&parking->watch, 0);
    pthread_mutex_lock(&parking->lock);
    while (parking->count)
        pthread_cond_wait(&parking->has_emptied, &parking->lock);
    pthread_mutex_unlock(&parking->lock);
    timer_stop(&parking->watch);
    pool_stop(parking->pool);
    free(parking);
}

void reply_failure(fuse_req_t request, int code)
{
    /* ENOSYS turns a call off for the whole mount, and the others ask for a retry. */
    bool is_special = code == ENOSYS || code == ESTALE || code == EAGAIN ||
                      (code == EINTR && mount_of(request)->ending);
    pins_abandon(mount_of(request), fuse_req_ctx(request)->pid);
    fuse_reply_err(request, is_special || code == ECANCELED ? EIO : code);
}
