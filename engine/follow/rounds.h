/* Runs a followed query again and again, each time over what its source has gained. */
#pragma once

#include "engine/follow/feed.h"
#include "engine/follow/tracker.h"
#include "engine/run/request.h"

/* Starts zeroed, but for the feed. */
struct rounds {
    struct request request;
    struct feed feed;
    struct tracker tracker;
    struct progress progress;
    struct precedent precedent;
    struct cache_key sides;  /* as they were at the start */
    struct buffer header;    /* the result's names, once it has been begun */
    struct buffer row_spans; /* for each file of a round: struct row_span */
    struct error failure;    /* of a round */
};

/* `path` ends in the leaf. rounds_free() is due even if this fails. */
int rounds_open(struct rounds *self, struct engine *engine, const char *path,
                struct cancel_token *cancel_token, struct error *err);
/* Publishes any rows that are new. */
int rounds_run(struct rounds *self, struct error *err);
void rounds_free(struct rounds *self);
