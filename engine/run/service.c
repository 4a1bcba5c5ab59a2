#include "engine/run/service.h"

#include "engine/base/clock.h"
#include "engine/base/credentials.h"
#include "engine/run/admission.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

enum { RESTS_BEFORE_TRIM = 100 };

struct run {
    struct ticket ticket;
    struct run *next;
    struct service *service;
    struct request request; /* the run's own thread's, once that has started */
    struct result *result;
    struct cache_key key;
    bool joinable;
    int64_t started;
    char *path;
    const char *query_text;
    const struct credentials *credentials;
};

static void run_free(struct run *run)
{
    request_free(&run->request);
    free(run->path);
    free(run);
}

static bool scans(struct leaf leaf)
{
    return leaf.kind < LEAF_PLAN;
}

/* Call with the lock held. */
static void unlist(struct service *service, const struct run *run)
{
    struct run **link = &service->runs;
    while (*link != run)
        link = &(*link)->next;
    *link = run->next;
    pthread_cond_broadcast(&service->idle);
}

static void end_run(struct run *run, const struct error *outcome)
{
    struct service *service = run->service;
    struct engine *engine = service->engine;
    struct request *request = &run->request;
    struct cache_key key = request_leaf_key(request, request->leaf);
    if (!outcome->code)
        failures_mend(&service->failures, key);
    else if (outcome->code != ECANCELED)
        failures_add(&service->failures, run->path, outcome->message, request->key, key);
    engine->stats.running -= scans(request->leaf);
    pthread_mutex_lock(&service->lock);
    run->joinable &= request->reusable && cache_key_equal(key, run->key);
    pthread_mutex_unlock(&service->lock);
    result_end(run->result, outcome, request->reusable && scans(request->leaf) ? &key : NULL);
    relation_free(&request->relation);
    timer_set(&service->trimmer, engine->rest_nanos * RESTS_BEFORE_TRIM);
    admission_leave(engine->admission, &run->ticket);
    pthread_mutex_lock(&service->lock);
    unlist(service, run);
    result_drop_maker(run->result);
    run_free(run);
    pthread_mutex_unlock(&service->lock);
}

static void *drive(void *argument)
{
    struct run *run = argument;
    struct error err = {0};
    run->ticket.thread = gettid();
    credentials_adopt(run->credentials);
    request_run(&run->request, &run->result->progress, &run->result->output, &err);
    run->service->engine->stats.serial_nanos += (uint64_t)clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    end_run(run, &err);
    return NULL;
}

static void launch(struct ticket *ticket)
{
    struct run *run = (struct run *)ticket;
    struct error err = {0};
    /* Whoever queued it may still be letting go of its list of inputs. */
    pthread_mutex_lock(&run->service->lock);
    run->started = clock_nanos(CLOCK_MONOTONIC);
    pthread_mutex_unlock(&run->service->lock);
    if (run->result->progress.cancelled)
        error_cancelled(&err);
    if (err.code || thread_start(NULL, drive, run, &err) < 0)
        end_run(run, &err);
}

/* Call with the lock held. If it is admitted at once, the caller launches it. */
static int apply(struct service *service, struct run *run, struct result **out, bool *is_admitted,
                 struct error *err)
{
    struct stats *stats = &service->engine->stats;
    if (!(*out = run->result = result_new(service->engine->disk_cache)))
        return error_no_memory(err);
    stats->running += scans(run->request.leaf);
    stats->queries_run += scans(run->request.leaf);
    run->next = service->runs;
    service->runs = run;
    run->ticket.progress = &run->result->progress;
    run->ticket.admit = launch;
    *is_admitted = admission_apply(service->engine->admission, &run->ticket);
    /* It would take memory meanwhile, and grow stale. */
    if (!*is_admitted)
        request_unlist(&run->request);
    return 1;
}

/* Returns 1 if `run` was started, and 0 if its result was to be had without. */
static int share_or_start(struct service *service, struct run *run, struct result **out,
                          struct error *err)
{
    struct disk_cache *disk_cache = service->engine->disk_cache;
    for (;;) {
        uint64_t size;
        int fd = run->joinable ? disk_cache_take(disk_cache, run->key, &size) : -1;
        if (fd >= 0)
            return (*out = result_of_file(fd, size)) ? 0 : error_no_memory(err);
        pthread_mutex_lock(&service->lock);
        const struct run *other = run->joinable ? service->runs : NULL;
        while (other && !(other->joinable && !other->request.has_moved_on &&
                          cache_key_equal(other->key, run->key) && result_join(other->result)))
            other = other->next;
        if (other)
            *out = other->result;
        /* A run may have ended between the two looks. */
        bool look_again = !other && run->joinable && disk_cache_has(disk_cache, run->key);
        bool is_admitted = false;
        int status = other || look_again ? 0 : apply(service, run, out, &is_admitted, err);
        pthread_mutex_unlock(&service->lock);
        if (is_admitted)
            launch(&run->ticket);
        if (!look_again)
            return status;
    }
}

void progress_print(const char *state, const struct progress *progress, int64_t started,
                    struct buffer *out)
{
    buffer_printf(out, "state %s\n", state);
    if (!progress)
        return;
    uint64_t done = progress->bytes_done, total = progress->bytes_total;
    buffer_printf(out, "bytes_done %" PRIu64 "\nbytes_total %" PRIu64 "\nrows_done %" PRIu64 "\n",
                  done, total, progress->rows_read);
    double seconds = (double)(clock_nanos(CLOCK_MONOTONIC) - started) / NANOS_PER_SECOND;
    if (done && done <= total)
        buffer_printf(out, "seconds_left %.1f\n", seconds * (double)(total - done) / (double)done);
}

static bool has_result(struct service *service, const struct request *request)
{
    const struct catalog *catalog = service->engine->catalog;
    struct leaf leaf = request->leaf;
    bool found = false;
    for (leaf.kind = LEAF_COUNT; scans(leaf); leaf.kind++)
        found |= disk_cache_has(service->engine->disk_cache, request_leaf_key(request, leaf));
    for (const struct sink_type *const *sink = catalog->sinks; *sink; sink++)
        found |= disk_cache_has(service->engine->disk_cache,
                                request_leaf_key(request, (struct leaf){.sink = *sink}));
    return found;
}

static void report_progress(struct service *service, const struct request *request,
                            struct buffer *out)
{
    pthread_mutex_lock(&service->lock);
    const struct run *run = service->runs;
    while (run && (!scans(run->request.leaf) || run->credentials != credentials_current() ||
                   strcmp(run->query_text, request->tree.root->text) != 0 ||
                   result_wait(run->result, RESULT_WHOLE, NULL, &(struct error){0}) != -WOULD_WAIT))
        run = run->next;
    if (run)
        progress_print("running", &run->result->progress, run->started, out);
    pthread_mutex_unlock(&service->lock);
    SCOPED_BUFFER message = {0};
    if (!run)
        progress_print(failures_find(&service->failures, request->key, &message) ? "failed"
                       : has_result(service, request)                            ? "done"
                                                                                 : "idle",
                       NULL, 0, out);
}

/* `error` and `progress` tell of a failure, where any other leaf fails with it. */
static int report(struct service *service, struct request *request, struct error *failure,
                  struct result **out, struct error *err)
{
    SCOPED_BUFFER text = {0};
    if (request->leaf.kind == LEAF_PROGRESS && failure->code)
        progress_print("failed", NULL, 0, &text);
    else if (request->leaf.kind == LEAF_PROGRESS)
        report_progress(service, request, &text);
    else if (failure->code || request_check(request, &(struct progress){0}, failure) < 0)
        buffer_printf(&text, "%s\n", failure->message);
    else
        failures_find(&service->failures, request->key, &text);
    return (*out = result_of_buffer(&text)) ? 0 : error_no_memory(err);
}

static int open_run(struct service *service, struct run *run, const char *path,
                    struct cancel_token *cancel_token, struct result **out, struct error *err)
{
    struct request *request = &run->request;
    struct error failure = {0};
    struct leaf leaf;
    SCOPED_ARENA arena = {0};
    const char *folder = arena_copy(&arena, text_between(path, path_base(path)));
    if (!folder || asprintf(&run->path, "q/%s", path) < 0) {
        run->path = NULL;
        return error_no_memory(err);
    }
    if (!leaf_find(service->engine->catalog, path_base(path), &leaf))
        return error_set(err, ENOENT, "no leaf \"%s\"", path_base(path));
    if (request_open(request, service->engine, folder, leaf, cancel_token, &failure) == -ECANCELED)
        return error_set(err, EINTR, "interrupted");
    if (leaf.kind == LEAF_ERROR || leaf.kind == LEAF_PROGRESS)
        return report(service, request, &failure, out, err);
    if (failure.code) {
        failures_add(&service->failures, run->path, failure.message, (struct cache_key){0},
                     (struct cache_key){0});
        return error_copy(err, &failure);
    }
    run->service = service;
    run->credentials = credentials_current();
    run->key = request_leaf_key(request, leaf);
    run->joinable = request->reusable && scans(leaf);
    run->query_text = request->tree.root->text;
    ticket_size(&run->ticket, request);
    int started = share_or_start(service, run, out, err);
    service->engine->stats.cache_hits += started == 0;
    return started;
}

int service_open(struct service *service, const char *path, struct cancel_token *cancel_token,
                 struct result **out, struct error *err)
{
    struct run *run = calloc(1, sizeof *run);
    if (!run)
        return error_no_memory(err);
    int started = open_run(service, run, path, cancel_token, out, err);
    if (started <= 0)
        run_free(run);
    return MIN(started, 0);
}

/* One question is mostly followed by another, which would only have to fault the pages in again. */
static void trim_if_idle(struct timer *trimmer)
{
    const struct engine *engine = CONTAINER_OF(trimmer, struct service, trimmer)->engine;
    int64_t left = engine->rest_nanos * RESTS_BEFORE_TRIM - pool_idle_nanos(engine->pool);
    if (left > 0)
        timer_set(trimmer, left);
    else
        malloc_trim(0);
}

int service_start(struct service *service, struct engine *engine, struct error *err)
{
    service->engine = engine;
    return timer_start(&service->trimmer, trim_if_idle, err);
}

void service_stop(struct service *service)
{
    pthread_mutex_lock(&service->lock);
    for (struct run *run = service->runs; run; run = run->next)
        run->result->progress.cancelled = true;
    admission_review(service->engine->admission);
    while (service->runs)
        pthread_cond_wait(&service->idle, &service->lock);
    pthread_mutex_unlock(&service->lock);
    timer_stop(&service->trimmer);
    failures_free(&service->failures);
}
