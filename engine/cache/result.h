/*
 * The bytes of one leaf: being made, whole, or failed. Bytes that a reader has seen never change.
 *
 * Ownership: results are reference counted, and any thread may use one. When the readers of an
 * unfinished result have all let go, it is cancelled.
 */
#pragma once

#include "engine/base/wait_list.h"
#include "engine/cache/disk_cache.h"

/* A result is held back until it is this long, so that a short one fails before its first byte. */
enum { STREAM_AFTER_BYTES = 64 << 10 };
#define RESULT_WHOLE UINT64_MAX

struct result {
    struct restartable output; /* for its maker, who also holds a reference */
    struct progress progress;
    struct disk_cache *disk_cache;
    bool is_held; /* by its maker, who may yet take the bytes back */

    pthread_mutex_t lock; /* guards the rest */
    struct wait_list for_bytes, for_end;
    unsigned references, readers, borrowers;
    bool ended, streamed;
    struct error error;
    uint64_t size;
    struct buffer bytes;      /* while it is short */
    struct cache_writer file; /* otherwise */
};

/* These return NULL if memory runs out. A new result has one reader and its maker. */
struct result *result_new(struct disk_cache *disk_cache);
/* Whole results, with one reader. They take over the buffer's memory, or the descriptor. */
struct result *result_of_buffer(struct buffer *bytes);
struct result *result_of_file(int fd, uint64_t size);

/* For the maker. With a key, a result that has not failed goes on the disk cache. */
void result_end(struct result *result, const struct error *outcome, const struct cache_key *key);
void result_drop_maker(struct result *result);

/* Adds a reader, unless the result was cancelled or has ended. */
bool result_join(struct result *result);
/* For one who is a reader already: adds another, whatever has become of the result. */
struct result *result_share(struct result *result);
void result_leave(struct result *result); /* accepts NULL */

/*
 * Returns how many bytes there are, once those up to `size` may be read or the result is whole.
 * Until then it returns -WOULD_WAIT, and wakes the waker, if there is one, when that may have
 * changed.
 */
int64_t result_wait(struct result *result, uint64_t size, struct waker *waker, struct error *err);

/* Where a result's bytes are, once result_wait() has allowed them. */
struct result_bytes {
    const char *data; /* or NULL */
    int fd;
};
struct result_bytes result_bytes(struct result *result);
/*
 * A result that fails gives up its bytes at once, so those of an unfinished one are read only
 * between these, which also hold a reference. Borrowing fails as the result has.
 */
int result_borrow(struct result *result, struct error *err);
void result_return(struct result *result);
