#include "engine/cache/result.h"

#include "engine/base/files.h"
#include "engine/base/hash_stream.h"

#include <stdlib.h>

/* Readers see nothing of a short result until it is whole, so its buffer may move. */
static int write_bytes(struct output *output, struct text bytes, struct error *err)
{
    struct result *result = (struct result *)output;
    if (result->progress.cancelled)
        return error_cancelled(err);
    if (result->file.fd < 0 && result->bytes.size + bytes.size <= STREAM_AFTER_BYTES) {
        buffer_append_text(&result->bytes, bytes);
        return buffer_check(&result->bytes, err);
    }
    if (result->file.fd < 0 &&
        (cache_writer_begin(result->disk_cache, &result->file, err) < 0 ||
         cache_writer_append(&result->file, buffer_text(&result->bytes), err) < 0))
        return error_status(err);
    if (cache_writer_append(&result->file, bytes, err) < 0)
        return error_status(err);
    if (result->is_held)
        return 0;
    pthread_mutex_lock(&result->lock);
    result->size = result->file.size;
    wait_list_wake(&result->for_bytes);
    pthread_mutex_unlock(&result->lock);
    return 0;
}

static bool restart(struct restartable *output)
{
    struct result *result = (struct result *)output;
    pthread_mutex_lock(&result->lock);
    bool unseen = !result->streamed;
    if (unseen)
        result->size = 0;
    pthread_mutex_unlock(&result->lock);
    if (unseen && result->file.fd >= 0) {
        cache_writer_end(result->disk_cache, &result->file, NULL);
        close(result->file.fd);
        result->file.fd = -1;
    }
    if (unseen)
        buffer_free(&result->bytes);
    result->is_held = false;
    return unseen;
}

static void hold(struct restartable *output)
{
    ((struct result *)output)->is_held = true;
}

/* A result that has been streamed has a file. */
static uint128 digest(struct restartable *output)
{
    return hash_stream_digest(((struct result *)output)->file.checksum);
}

struct result *result_new(struct disk_cache *disk_cache)
{
    struct result *result = malloc(sizeof *result);
    if (result)
        *result = (struct result){.output = {{write_bytes}, restart, hold, digest},
                                  .disk_cache = disk_cache,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .references = 2,
                                  .readers = 1,
                                  .file.fd = -1};
    return result;
}

struct result *result_of_file(int fd, uint64_t size)
{
    struct result *result = result_new(NULL);
    if (!result) {
        fd_drop(&fd);
        return NULL;
    }
    result->references = 1;
    result->ended = true;
    result->file.fd = fd;
    result->size = size;
    return result;
}

struct result *result_of_buffer(struct buffer *bytes)
{
    struct result *result = bytes->failed ? NULL : result_of_file(-1, bytes->size);
    if (result) {
        result->bytes = *bytes;
        *bytes = (struct buffer){0};
    }
    return result;
}

/* Call with the lock held. Its readers may keep it open for as long as they like. */
static void free_if_failed(struct result *result)
{
    if (result->error.code && !result->borrowers && result->file.fd >= 0 &&
        ftruncate(result->file.fd, 0) == 0)
        result->size = 0;
}

void result_end(struct result *result, const struct error *outcome, const struct cache_key *key)
{
    key = outcome->code ? NULL : key;
    if (result->file.fd >= 0)
        cache_writer_end(result->disk_cache, &result->file, key);
    else if (key)
        disk_cache_write(result->disk_cache, *key, buffer_text(&result->bytes));
    pthread_mutex_lock(&result->lock);
    result->ended = true;
    result->error = *outcome;
    result->size = result->file.fd >= 0 ? result->file.size : result->bytes.size;
    free_if_failed(result);
    wait_list_wake(&result->for_bytes);
    wait_list_wake(&result->for_end);
    pthread_mutex_unlock(&result->lock);
}

static void let_go(struct result *result, bool as_reader)
{
    pthread_mutex_lock(&result->lock);
    if (as_reader && --result->readers == 0)
        result->progress.cancelled = true;
    bool is_last = --result->references == 0;
    pthread_mutex_unlock(&result->lock);
    if (!is_last)
        return;
    fd_drop(&result->file.fd);
    buffer_free(&result->bytes);
    free(result);
}

void result_drop_maker(struct result *result)
{
    let_go(result, false);
}

void result_leave(struct result *result)
{
    if (result)
        let_go(result, true);
}

bool result_join(struct result *result)
{
    pthread_mutex_lock(&result->lock);
    bool joined = !result->ended && result->readers > 0;
    result->readers += joined;
    result->references += joined;
    pthread_mutex_unlock(&result->lock);
    return joined;
}

struct result *result_share(struct result *result)
{
    pthread_mutex_lock(&result->lock);
    result->readers++;
    result->references++;
    pthread_mutex_unlock(&result->lock);
    return result;
}

int64_t result_wait(struct result *result, uint64_t size, struct waker *waker, struct error *err)
{
    int64_t outcome = -WOULD_WAIT;
    pthread_mutex_lock(&result->lock);
    if (result->ended || (result->size && result->size >= size)) {
        result->streamed |= size > 0;
        outcome = result->error.code ? error_copy(err, &result->error) : (int64_t)result->size;
    } else if (waker) {
        wait_list_add(size == RESULT_WHOLE ? &result->for_end : &result->for_bytes, waker);
    }
    pthread_mutex_unlock(&result->lock);
    return outcome;
}

int result_borrow(struct result *result, struct error *err)
{
    pthread_mutex_lock(&result->lock);
    int status = result->error.code ? error_copy(err, &result->error) : 0;
    result->borrowers += status == 0;
    result->references += status == 0;
    pthread_mutex_unlock(&result->lock);
    return status;
}

void result_return(struct result *result)
{
    pthread_mutex_lock(&result->lock);
    result->borrowers--;
    free_if_failed(result);
    pthread_mutex_unlock(&result->lock);
    let_go(result, false);
}

struct result_bytes result_bytes(struct result *result)
{
    if (result->file.fd >= 0)
        return (struct result_bytes){NULL, result->file.fd};
    return (struct result_bytes){result->bytes.data ? result->bytes.data : "", -1};
}
