/*
 * follow.csv and follow.jsonl. A follower has a thread, which runs the query in rounds, each over
 * the lines that are new. Any thread may call these.
 */
#pragma once

#include "engine/follow/feed.h"
#include "engine/run/failures.h"
#include "engine/run/request.h"

/* All those of one engine. Starts zeroed, but for the first two. */
struct followers {
    struct engine *engine;
    struct failures *failures; /* or NULL */
    pthread_mutex_t lock;      /* guards the rest */
    pthread_cond_t changed;
    LIST_HEAD(, follower) all;
};

/* `path` is below q/, and ends in the leaf. It fails here if the query cannot be followed. */
int follower_open(struct followers *followers, const char *path, struct cancel_token *cancel_token,
                  struct follower **out, struct error *err);
struct feed *follower_feed(struct follower *self);
/* Does not wait for its thread. */
void follower_close(struct follower *self);
/* Closes them all, and waits for that. */
void followers_stop(struct followers *followers);
