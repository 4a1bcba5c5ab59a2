#include "engine/follow/follower.h"

#include "engine/base/clock.h"
#include "engine/base/credentials.h"
#include "engine/base/limits.h"
#include "engine/base/threads.h"
#include "engine/follow/rounds.h"
#include "engine/run/admission.h"

/* Between rounds, so that a busy writer's lines are taken many at a time. */
static const struct timespec PAUSE = {.tv_nsec = 5 * NANOS_PER_MILLI};

struct follower {
    struct rounds rounds;
    struct followers *followers;
    LIST_ENTRY(follower) link;
    const struct credentials *credentials;
    char path[]; /* from the mount's root */
};

static void note_failure(const struct follower *self, const struct error *failure)
{
    const struct request *request = &self->rounds.request;
    if (self->followers->failures && failure->code != ECANCELED)
        failures_add(self->followers->failures, self->path, failure->message, request->key,
                     request->key);
}

static void unlist(struct follower *self)
{
    struct followers *followers = self->followers;
    pthread_mutex_lock(&followers->lock);
    LIST_REMOVE(self, link);
    rounds_free(&self->rounds);
    free(self);
    pthread_cond_broadcast(&followers->changed);
    pthread_mutex_unlock(&followers->lock);
}

static void *drive(void *argument)
{
    struct follower *self = argument;
    struct rounds *rounds = &self->rounds;
    struct error err = {0};
    struct run_cancel_token cancel_token = run_cancel_token_of(&rounds->progress);
    credentials_adopt(self->credentials);
    cancel_token_adopt(&cancel_token.base);
    while (!rounds->progress.cancelled && rounds_run(rounds, &err) == 0) {
        nanosleep(&PAUSE, NULL);
        tracker_wait(&rounds->tracker);
    }
    cancel_token_adopt(NULL);
    if (err.code) {
        note_failure(self, &err);
        feed_end(&rounds->feed, &err);
    }
    pthread_mutex_lock(&self->followers->lock);
    while (!rounds->progress.cancelled)
        pthread_cond_wait(&self->followers->changed, &self->followers->lock);
    pthread_mutex_unlock(&self->followers->lock);
    unlist(self);
    return NULL;
}

static int enlist(struct follower *self, struct error *err)
{
    unsigned count = 0;
    struct follower *other;
    pthread_mutex_lock(&self->followers->lock);
    LIST_FOREACH (other, &self->followers->all, link)
        count += !other->rounds.progress.cancelled;
    LIST_INSERT_HEAD(&self->followers->all, self, link);
    pthread_mutex_unlock(&self->followers->lock);
    return count < LIMIT_FOLLOWERS
               ? 0
               : error_set(err, EBUSY, "the mount is at its limit of 64 results being followed");
}

int follower_open(struct followers *followers, const char *path, struct cancel_token *cancel_token,
                  struct follower **out, struct error *err)
{
    struct follower *self = calloc(1, sizeof *self + sizeof "q/" + strlen(path));
    if (!self)
        return error_no_memory(err);
    self->followers = followers;
    self->credentials = credentials_current();
    memcpy(stpcpy(self->path, "q/"), path, strlen(path) + 1);
    feed_init(&self->rounds.feed, followers->engine->cache_folder);
    if (enlist(self, err) == 0 &&
        rounds_open(&self->rounds, followers->engine, path, cancel_token, err) == 0 &&
        thread_start(NULL, drive, self, err) == 0) {
        *out = self;
        return 0;
    }
    note_failure(self, err);
    unlist(self);
    return error_status(err);
}

struct feed *follower_feed(struct follower *self)
{
    return &self->rounds.feed;
}

/* Call with the lock held. */
static void cancel(struct follower *self)
{
    self->rounds.progress.cancelled = true;
    watcher_interrupt(&self->rounds.tracker.watcher);
    admission_review(self->followers->engine->admission);
    pthread_cond_broadcast(&self->followers->changed);
}

void follower_close(struct follower *self)
{
    struct followers *followers = self->followers;
    pthread_mutex_lock(&followers->lock);
    cancel(self);
    pthread_mutex_unlock(&followers->lock);
}

void followers_stop(struct followers *followers)
{
    struct follower *each;
    pthread_mutex_lock(&followers->lock);
    LIST_FOREACH (each, &followers->all, link)
        cancel(each);
    while (!LIST_EMPTY(&followers->all))
        pthread_cond_wait(&followers->changed, &followers->lock);
    pthread_mutex_unlock(&followers->lock);
}
