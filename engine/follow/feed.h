/*
 * The bytes that a follower has made and its reader has yet to read, in a nameless file. One thread
 * writes, and any may read.
 */
#pragma once

#include "engine/base/wait_list.h"
#include "engine/io/output.h"

#include <pthread.h>
#include <sys/types.h>

/* Starting its output again takes back what is not yet published. */
struct feed {
    struct restartable output;
    const char *folder;
    int fd;
    uint64_t written;

    pthread_mutex_t lock; /* guards the rest */
    struct wait_list readers;
    uint64_t published, discarded;
    struct error error;
};

void feed_init(struct feed *self, const char *scratch_folder);
void feed_publish(struct feed *self);
/* A reader gets the error after the bytes that were published. */
void feed_end(struct feed *self, const struct error *error);
/* Returns how many bytes it has read, never 0; or -WOULD_WAIT, and then wakes the waker. */
ssize_t feed_read(struct feed *self, void *to, size_t size, uint64_t offset, struct waker *waker,
                  struct error *err);
void feed_free(struct feed *self);
