#include "engine/run/column_builder.h"

#include "engine/base/clock.h"
#include "engine/base/credentials.h"
#include "engine/cache/columns/build.h"

#include <malloc.h>
#include <stdlib.h>

/* A build goes on after a fifth of the rest that it waits for at first, while a reader finishes. */
enum { MOST_WAITING = 256, REST_SHARE = 5 };

/* All that is needed to plan a query as it was planned. */
struct pending_build {
    TAILQ_ENTRY(pending_build) link;
    struct cache_key key; /* of the rest */
    const struct credentials *credentials;
    const char *path, *stage_prefix, *only_file;
    struct text parameters;
    struct leaf leaf;
    unsigned precautions;
    struct buffer scans; /* struct uncached_scan */
    struct arena arena;
};

struct column_builder {
    struct cancel_token cancel_token;
    struct engine *engine;
    pthread_t thread;
    struct progress progress; /* cancelled once it is to stop */
    _Atomic unsigned backlog;
    pthread_mutex_t lock; /* guards the queue */
    pthread_cond_t changed;
    TAILQ_HEAD(, pending_build) queue;
};

struct build {
    struct request request;
    struct executor executor;
    struct column_builder *builder;
    const struct pending_build *pending;
    struct context *context;
};

static void pending_free(struct pending_build *pending)
{
    buffer_free(&pending->scans);
    arena_free(&pending->arena);
    free(pending);
}

/* False once the builder is to stop. */
static bool await_rest(struct column_builder *self, int64_t nanos)
{
    for (int64_t idle;
         !self->progress.cancelled && (idle = pool_idle_nanos(self->engine->pool)) < nanos;) {
        struct timespec until = timespec_of(clock_nanos(CLOCK_MONOTONIC) + nanos - idle);
        pthread_mutex_lock(&self->lock);
        if (!self->progress.cancelled)
            pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &until);
        pthread_mutex_unlock(&self->lock);
    }
    return !self->progress.cancelled;
}

static bool is_cancelled(struct cancel_token *cancel_token)
{
    struct column_builder *self = (struct column_builder *)cancel_token;
    return !await_rest(self, self->engine->rest_nanos / REST_SHARE);
}

static int build_route(struct executor *executor, struct route route, struct error *err)
{
    struct build *self = CONTAINER_OF(executor, struct build, executor);
    const struct plan *plan = &self->request.relation.plan;
    const struct uncached_scan *scans = BUFFER_ITEMS(&self->pending->scans, struct uncached_scan);
    for (size_t i = 0; i < BUFFER_COUNT(&self->pending->scans, struct uncached_scan); i++)
        if (scans[i].node == route.source && plan_node(plan, route.source)->kind == PLAN_SCAN)
            return columns_build(self->context, plan, route, scans[i].copies_rows, err);
    return 0;
}

static int build_scans(struct context *context, struct request *request, struct output *output,
                       struct error *err)
{
    struct build *self = (struct build *)request;
    struct plan *plan = &request->relation.plan;
    self->context = context;
    if (plan_prepare(plan, goal_of(context, request->leaf.kind != LEAF_COUNT), err) < 0)
        return error_status(err);
    struct cancel_token *earlier = cancel_token_adopt(&self->builder->cancel_token);
    int status = pipelines_run(plan, &self->executor, err);
    cancel_token_adopt(earlier);
    return status;
}

/* A failure leaves the columns to be parsed, and their next reader to meet it. */
static void carry_out(struct column_builder *self, const struct pending_build *pending)
{
    struct build build = {.request = {.tree = {.stage_prefix = pending->stage_prefix,
                                               .parameters = pending->parameters,
                                               .edits.only_file = pending->only_file},
                                      .first_precautions = pending->precautions,
                                      .write = build_scans},
                          .executor = {build_route, NULL},
                          .builder = self,
                          .pending = pending};
    struct error ignored = {0};
    credentials_adopt(pending->credentials);
    if (request_open(&build.request, self->engine, pending->path, pending->leaf,
                     &self->cancel_token, &ignored) == 0)
        request_check(&build.request, &self->progress, &ignored);
    request_free(&build.request);
}

static struct pending_build *await_pending(struct column_builder *self)
{
    pthread_mutex_lock(&self->lock);
    while (TAILQ_EMPTY(&self->queue) && !self->progress.cancelled)
        pthread_cond_wait(&self->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
    if (!await_rest(self, self->engine->rest_nanos))
        return NULL;
    pthread_mutex_lock(&self->lock);
    struct pending_build *pending = TAILQ_FIRST(&self->queue);
    TAILQ_REMOVE(&self->queue, pending, link);
    pthread_mutex_unlock(&self->lock);
    return pending;
}

static void *run(void *argument)
{
    struct column_builder *self = argument;
    for (struct pending_build *pending; (pending = await_pending(self)); self->backlog--) {
        carry_out(self, pending);
        pending_free(pending);
        if (self->backlog == 1)
            malloc_trim(0);
    }
    return NULL;
}

static const char *copy_into(struct pending_build *pending, const char *text)
{
    pending->key = cache_key_extend(pending->key, text_of(text ? text : ""));
    return text ? arena_copy(&pending->arena, text_of(text)) : NULL;
}

static struct pending_build *pending_new(const struct request *request,
                                         const struct context *context)
{
    struct pending_build *pending = calloc(1, sizeof *pending);
    if (!pending)
        return NULL;
    pending->credentials = credentials_current();
    pending->key = (struct cache_key){{(uintptr_t)pending->credentials, request->leaf.kind}};
    pending->path = copy_into(pending, request->path);
    pending->stage_prefix = copy_into(pending, request->tree.stage_prefix);
    pending->only_file = copy_into(pending, request->tree.edits.only_file);
    pending->parameters = request->tree.parameters;
    pending->parameters.data = arena_copy(&pending->arena, pending->parameters);
    pending->key = cache_key_extend(pending->key, request->tree.parameters);
    pending->leaf = (struct leaf){.kind = request->leaf.kind, .sink = request->leaf.sink};
    pending->precautions = context->precautions;
    pending->key = cache_key_extend(pending->key, text_of(request->leaf.sink->extension));
    buffer_append_text(&pending->scans, buffer_text(&context->uncached_scans));
    if (!pending->arena.failed && !pending->scans.failed)
        return pending;
    pending_free(pending);
    return NULL;
}

void column_builder_add(struct column_builder *self, const struct request *request,
                        const struct context *context)
{
    struct pending_build *pending =
        self && context->uncached_scans.size ? pending_new(request, context) : NULL;
    if (!pending)
        return;
    pthread_mutex_lock(&self->lock);
    struct pending_build *dropped = TAILQ_FIRST(&self->queue);
    while (dropped && !cache_key_equal(dropped->key, pending->key))
        dropped = TAILQ_NEXT(dropped, link);
    if (!dropped && self->backlog > MOST_WAITING)
        dropped = TAILQ_FIRST(&self->queue);
    if (dropped)
        TAILQ_REMOVE(&self->queue, dropped, link);
    TAILQ_INSERT_TAIL(&self->queue, pending, link);
    self->backlog += !dropped;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (dropped)
        pending_free(dropped);
}

unsigned column_builder_backlog(const struct column_builder *self)
{
    return self->backlog;
}

struct column_builder *column_builder_start(struct engine *engine, struct error *err)
{
    struct column_builder *self = calloc(1, sizeof *self);
    if (!self) {
        error_no_memory(err);
        return NULL;
    }
    self->cancel_token.is_cancelled = is_cancelled;
    self->engine = engine;
    TAILQ_INIT(&self->queue);
    if (thread_start(&self->thread, run, self, err) == 0)
        return self;
    free(self);
    return NULL;
}

void column_builder_stop(struct column_builder *self)
{
    pthread_mutex_lock(&self->lock);
    bool was_stopped = atomic_exchange(&self->progress.cancelled, true);
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (!was_stopped)
        pthread_join(self->thread, NULL);
}

void column_builder_free(struct column_builder *self)
{
    if (!self)
        return;
    column_builder_stop(self);
    for (struct pending_build *pending; (pending = TAILQ_FIRST(&self->queue));
         pending_free(pending))
        TAILQ_REMOVE(&self->queue, pending, link);
    free(self);
}
