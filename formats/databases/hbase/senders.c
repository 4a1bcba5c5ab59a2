#include "formats/databases/hbase/senders.h"

#include "engine/base/clock.h"
#include "engine/base/pool.h"

#include <stdatomic.h>
#include <stdlib.h>

/* A region server warns of a batch of more than 5,000 rows, and may be set to refuse it. */
enum { SENDERS = 4, BATCH_BYTES = 1 << 20, BATCH_PUTS = 4000, BATCH_DELETIONS = 256 };

struct changes {
    struct buffer puts;      /* a cell set */
    struct buffer deletions; /* strings, one after another */
    uint32_t put_count, deletion_count;
};

struct senders {
    struct cancel_token cancel_token;
    struct hbase *hbase;
    const char *table;
    pthread_t threads[SENDERS];
    unsigned thread_count;
    struct changes filling;
    atomic_bool is_stopping;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_work, has_room;
    struct changes queued; /* the whole queue: one batch, or none */
    unsigned busy_count;
    struct error failure;
};

static bool changes_are_empty(const struct changes *changes)
{
    return !changes->put_count && !changes->deletion_count;
}

/* Hands the changes over, and leaves `from` empty, with the other's memory. */
static void changes_move(struct changes *to, struct changes *from)
{
    struct changes spare = {.puts = to->puts, .deletions = to->deletions};
    spare.puts.size = spare.deletions.size = 0;
    *to = *from;
    *from = spare;
}

static void changes_free(struct changes *changes)
{
    buffer_free(&changes->puts);
    buffer_free(&changes->deletions);
}

/* Puts and deletions are safe to repeat. The row in a put's address is not used. */
static int send_changes(struct senders *self, const struct changes *changes, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    struct hbase_call put = {"PUT", self->table, "rows", .body = buffer_text(&changes->puts)};
    if (changes->put_count && hbase_call(self->hbase, put, &reply, err) < 0)
        return error_status(err);
    const char *resource = changes->deletions.data;
    for (uint32_t i = 0; i < changes->deletion_count; i++, resource += strlen(resource) + 1) {
        struct hbase_call delete = {"DELETE", self->table, resource, .is_base64 = true};
        if (hbase_call(self->hbase, delete, &reply, err) < 0) {
            if (err->code == ENOENT)
                error_prefix(err, "a missing value in an upsert needs a gateway of 2.6 or later: ");
            return error_status(err);
        }
    }
    return 0;
}

static void *work(void *argument)
{
    struct senders *self = argument;
    struct changes own = {0};
    cancel_token_adopt(&self->cancel_token);
    pthread_mutex_lock(&self->lock);
    while (!self->is_stopping && !self->failure.code) {
        if (changes_are_empty(&self->queued)) {
            pthread_cond_wait(&self->has_work, &self->lock);
            continue;
        }
        changes_move(&own, &self->queued);
        self->busy_count++;
        pthread_cond_signal(&self->has_room);
        pthread_mutex_unlock(&self->lock);
        struct error failure = {0};
        send_changes(self, &own, &failure);
        pthread_mutex_lock(&self->lock);
        if (failure.code)
            error_copy(&self->failure, &failure);
        self->busy_count--;
        pthread_cond_signal(&self->has_room);
    }
    pthread_mutex_unlock(&self->lock);
    changes_free(&own);
    return NULL;
}

static bool is_stopping(struct cancel_token *cancel_token)
{
    return ((struct senders *)cancel_token)->is_stopping;
}

int senders_start(struct hbase *hbase, const char *table, struct senders **out, struct error *err)
{
    struct senders *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (struct senders){.cancel_token = {is_stopping},
                             .hbase = hbase,
                             .table = table,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .has_work = PTHREAD_COND_INITIALIZER,
                             .has_room = PTHREAD_COND_INITIALIZER};
    for (; self->thread_count < SENDERS; self->thread_count++) {
        if (thread_start(&self->threads[self->thread_count], work, self, err) < 0) {
            senders_stop(self);
            return error_status(err);
        }
    }
    *out = self;
    return 0;
}

/* With the lock held. */
static int await_room(struct senders *self, bool until_idle, struct error *err)
{
    while (!self->failure.code &&
           (!changes_are_empty(&self->queued) || (until_idle && self->busy_count))) {
        if (cancel_is_requested())
            return error_set(err, ECANCELED, "cancelled");
        struct timespec until = timespec_of(clock_nanos(CLOCK_MONOTONIC) + 50 * NANOS_PER_MILLI);
        pthread_cond_clockwait(&self->has_room, &self->lock, CLOCK_MONOTONIC, &until);
    }
    return self->failure.code ? error_copy(err, &self->failure) : 0;
}

static int queue(struct senders *self, bool until_idle, struct error *err)
{
    if (self->filling.puts.failed || self->filling.deletions.failed)
        return error_no_memory(err);
    pthread_mutex_lock(&self->lock);
    int status = await_room(self, false, err);
    if (status == 0) {
        changes_move(&self->queued, &self->filling);
        pthread_cond_signal(&self->has_work);
        status = until_idle ? await_room(self, true, err) : 0;
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

int senders_add(struct senders *self, struct text cell_set, struct error *err)
{
    struct changes *changes = &self->filling;
    for (struct wire wire = wire_of(cell_set); wire_next(&wire);) {
        if (wire.field == SET_ROW) {
            wire_append(&changes->puts, SET_ROW, wire.bytes);
            changes->put_count++;
        } else {
            buffer_append_text(&changes->deletions, wire.bytes);
            changes->deletion_count++;
        }
        if ((changes->puts.size >= BATCH_BYTES || changes->put_count == BATCH_PUTS ||
             changes->deletion_count == BATCH_DELETIONS) &&
            queue(self, false, err) < 0)
            return error_status(err);
    }
    return 0;
}

int senders_finish(struct senders *self, struct error *err)
{
    return queue(self, true, err);
}

void senders_stop(struct senders *self)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->is_stopping = true;
    pthread_cond_broadcast(&self->has_work);
    pthread_mutex_unlock(&self->lock);
    for (unsigned i = 0; i < self->thread_count; i++)
        pthread_join(self->threads[i], NULL);
    changes_free(&self->filling);
    changes_free(&self->queued);
    free(self);
}
