/* Sleeps until some local files or folders may have changed. One thread uses it. */
#pragma once

#include "engine/io/store.h"

struct watcher {
    int notices, alarm;
    bool polls;          /* some filesystem tells nothing of what other machines write */
    bool has_new_folder; /* set when one may have appeared, for its user to clear */
    bool has_news;       /* since the last wait */
    /* Takes the name of a file that was renamed or removed. */
    void (*depart)(struct watcher *watcher, const char *name);
};

/* watcher_close() is due even if this fails. */
int watcher_open(struct watcher *self, struct error *err);
void watcher_close(struct watcher *self);

int watcher_add_folder(struct watcher *self, struct stream *folder, struct error *err);
/* Also watches the folder that it really lies in. Returns a number for watcher_remove(). */
int watcher_add_file(struct watcher *self, struct stream *file, struct error *err);
void watcher_remove(struct watcher *self, int watch);

/* Reads the notices so far. */
void watcher_drain(struct watcher *self);
/* Returns when there is news, or after that long if it is not negative. */
void watcher_wait(struct watcher *self, int64_t nanos);
/* Any thread may call this. No wait sleeps after it. */
void watcher_interrupt(struct watcher *self);
