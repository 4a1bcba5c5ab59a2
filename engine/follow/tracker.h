/*
 * Knows the files of a followed source by what they are and not by their names, so that no row is
 * lost or repeated when they are rotated. One thread calls, in turn: look, views, check, take,
 * wait.
 */
#pragma once

#include "engine/follow/followed_file.h"
#include "engine/follow/watcher.h"
#include "engine/query/listing.h"

/* Starts zeroed, but for the first three. */
struct tracker {
    const struct catalog *catalog;
    const struct query *query;
    const char *scratch_folder;
    struct watcher watcher;
    struct buffer files;  /* struct followed_file *, in the order of their rows */
    struct listing named; /* the latest that had a file */
    uint64_t ranks, departures;
    unsigned unsteady_looks; /* in a row, during which files were renamed or removed */
    bool has_looked;
    bool has_news;       /* the files have changed their roles, and want another look */
    bool awaits_packing; /* a rotated file is still being compressed, which may be any one's copy */
    int64_t wait_nanos;  /* after which one is due anyway; or -1 */
    int64_t broken_since; /* when a file was found broken with no copy; or 0 */
};

/* NULL past the last. */
static inline struct followed_file *tracker_file(const struct tracker *self, size_t place)
{
    return place < BUFFER_COUNT(&self->files, struct followed_file *)
               ? BUFFER_ITEMS(&self->files, struct followed_file *)[place]
               : NULL;
}

/* Files may be added meanwhile. */
#define FOR_FOLLOWED_FILES(file, tracker)                                                          \
    for (size_t file##_place = 0; ((file) = tracker_file(tracker, file##_place)); file##_place++)

/* tracker_free() is due even if this fails. */
int tracker_open(struct tracker *self, struct error *err);
void tracker_free(struct tracker *self);

/* Lists the source, and settles what the next round is to read. */
int tracker_look(struct tracker *self, struct error *err);
/* Adds a view of each file that has something new. */
int tracker_list_views(struct tracker *self, struct listing *out, struct error *err);
/* Whether the files still have what their views showed. */
int tracker_check(struct tracker *self, struct error *err);
/* Counts that as read. */
int tracker_take(struct tracker *self, struct error *err);
void tracker_wait(struct tracker *self);

static inline void tracker_look_within(struct tracker *self, int64_t nanos)
{
    self->wait_nanos = self->wait_nanos < 0 ? nanos : MIN(self->wait_nanos, nanos);
}

/* Opens a file, unless it is known or gone. Sets `out` to it, or NULL. */
int tracker_add(struct tracker *self, const struct input_file *listed, struct followed_file **out,
                struct error *err);

/* rotation.c */

/* Whether `path` is to `live` as app.log.1 or app.log-20260105 is to app.log. */
bool path_is_rotated(const char *path, const char *live);
/* Settles what the undecided files are, and what has become of the broken ones. */
int rotation_settle(struct tracker *self, struct error *err);
