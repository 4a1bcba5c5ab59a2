#include "engine/run/failures.h"

#include "engine/base/credentials.h"

#include <stdlib.h>

static uint64_t oldest(const struct failures *failures)
{
    return failures->count - MIN(failures->count, FAILURES_KEPT);
}

static void failure_free(struct failure *failure)
{
    free(failure->path);
    free(failure->message);
}

void failures_add(struct failures *failures, const char *path, const char *message,
                  struct cache_key query, struct cache_key leaf)
{
    struct failure failure = {strdup(path), strdup(message),       time(NULL), query,
                              leaf,         credentials_current(), false};
    if (!failure.path || !failure.message) {
        failure_free(&failure);
        return;
    }
    pthread_mutex_lock(&failures->lock);
    /* A client often asks twice, with stat and then open. That is one failure. */
    const struct failure *last = &failures->ring[(failures->count - 1) % FAILURES_KEPT];
    failures->count -= failures->count && last->credentials == failure.credentials &&
                       !strcmp(last->path, path) && !strcmp(last->message, message);
    struct failure *place = &failures->ring[failures->count++ % FAILURES_KEPT];
    failure_free(place);
    *place = failure;
    pthread_mutex_unlock(&failures->lock);
}

void failures_mend(struct failures *failures, struct cache_key leaf)
{
    pthread_mutex_lock(&failures->lock);
    for (size_t i = 0; i < FAILURES_KEPT; i++)
        failures->ring[i].mended |= cache_key_equal(failures->ring[i].leaf, leaf);
    pthread_mutex_unlock(&failures->lock);
}

bool failures_find(struct failures *failures, struct cache_key query, struct buffer *out)
{
    bool found = false;
    pthread_mutex_lock(&failures->lock);
    for (uint64_t i = failures->count; !found && i-- > oldest(failures);) {
        const struct failure *failure = &failures->ring[i % FAILURES_KEPT];
        found = !failure->mended && cache_key_equal(failure->query, query);
        if (found)
            buffer_printf(out, "%s\n", failure->message);
    }
    pthread_mutex_unlock(&failures->lock);
    return found;
}

static void failure_print(const struct failure *failure, struct buffer *out)
{
    text_show(text_of(failure->path), out);
    buffer_printf(out, ": ");
    text_show(text_of(failure->message), out);
    buffer_append_byte(out, '\n');
}

void failures_print(struct failures *failures, struct buffer *out)
{
    pthread_mutex_lock(&failures->lock);
    for (uint64_t i = oldest(failures); i < failures->count; i++) {
        const struct failure *failure = &failures->ring[i % FAILURES_KEPT];
        if (credentials_current() && failure->credentials != credentials_current())
            continue;
        char when[VALUE_FORMAT_BYTES];
        struct value time = {.seconds = failure->when, .type = VALUE_TIME};
        buffer_append_text(out, text_between(when, value_format(when, time)));
        buffer_append_byte(out, ' ');
        failure_print(failure, out);
    }
    pthread_mutex_unlock(&failures->lock);
}

void failures_print_latest(struct failures *failures, struct buffer *out)
{
    pthread_mutex_lock(&failures->lock);
    for (uint64_t i = failures->count; i-- > oldest(failures);) {
        const struct failure *failure = &failures->ring[i % FAILURES_KEPT];
        if (credentials_user(failure->credentials) == credentials_user(credentials_current())) {
            failure_print(failure, out);
            break;
        }
    }
    pthread_mutex_unlock(&failures->lock);
}

void failures_free(struct failures *failures)
{
    for (size_t i = 0; i < FAILURES_KEPT; i++)
        failure_free(&failures->ring[i]);
}
