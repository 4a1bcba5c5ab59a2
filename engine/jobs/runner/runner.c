/* What the runners, and the rest of a stage, share. */
#include "engine/jobs/runner/runner.h"

#include "engine/base/clock.h"
#include "engine/base/percent.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

void work_log(struct work *work, const char *format, ...)
{
    char text[LOG_LINE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    work->observer->log(work, NULL, text_of(text));
}

void work_log_stderr(struct work *work, const char *task, struct text line)
{
    work->observer->log(work, task, (struct text){line.data, MIN(line.size, LOG_LINE_BYTES)});
}

void work_note(struct work *work, const char *format, ...)
{
    char text[LOG_LINE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    work->observer->note(work, text_of(text));
}

void work_status(struct work *work, struct text status)
{
    work->observer->status(work, status);
}

void work_count(struct work *work, json_t *counters, int sign)
{
    work->observer->count(work, counters, sign);
}

bool counters_add(json_t *counters, struct text group, struct text name, int64_t amount)
{
    SCOPED_ARENA arena = {0};
    const char *group_key = value_of_any_bytes(group, 0, &arena).data;
    const char *key = value_of_any_bytes(name, 0, &arena).data;
    if (arena.failed || (!json_object_get(counters, group_key) &&
                         json_object_set_new(counters, group_key, json_object()) < 0))
        return false;
    json_t *members = json_object_get(counters, group_key);
    uint64_t sum = (uint64_t)json_integer_value(json_object_get(members, key)) + (uint64_t)amount;
    return json_object_set_new(members, key, json_integer((json_int_t)sum)) == 0;
}

void counters_merge(json_t *into, json_t *from, int sign)
{
    const char *group, *name;
    json_t *members, *amount;
    json_object_foreach(from, group, members)
    {
        json_object_foreach(members, name, amount)
        {
            counters_add(into, text_of(group), text_of(name),
                         (int64_t)((uint64_t)json_integer_value(amount) * (uint64_t)sign));
        }
    }
}

/* Gives a passing fault time to pass: 0.1 s at first, doubling up to 3.2 s. */
static void pause_before_retry(const struct work *work, unsigned retries)
{
    for (unsigned step = 0; step < 10U << MIN(retries, 5) && !*work->killed; step++)
        nanosleep(&(struct timespec){.tv_nsec = 10 * NANOS_PER_MILLI}, NULL);
}

int work_retry(struct work *work, const char *name, work_task *task, void *argument,
               struct error *err)
{
    for (unsigned retries = 0;; retries++) {
        struct error failure = {0};
        if (task(argument, &failure) >= 0)
            return 0;
        if (retries == work->stage->retries || failure.code == ECANCELED || *work->killed)
            return error_copy(err, &failure);
        work_log(work, "%s failed, so retry %u of %u: %s", name, retries + 1, work->stage->retries,
                 failure.message);
        pause_before_retry(work, retries);
    }
}

int work_timed_out(const struct work *work, struct error *err)
{
    return error_set(err, ETIMEDOUT, "timed out: it passed timeout = %s",
                     work->stage->values[KEY_TIMEOUT]);
}

struct timed_task {
    struct work *work;
    work_task *task;
    void *argument;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool has_ended, is_late;
};

static void *watch(void *argument)
{
    struct timed_task *self = argument;
    struct timespec deadline =
        timespec_of(clock_nanos(CLOCK_MONOTONIC) + self->work->stage->timeout_nanos);
    pthread_mutex_lock(&self->lock);
    while (!self->has_ended && !self->is_late)
        self->is_late = pthread_cond_clockwait(&self->ended, &self->lock, CLOCK_MONOTONIC,
                                               &deadline) == ETIMEDOUT;
    pthread_mutex_unlock(&self->lock);
    if (self->is_late)
        self->work->progress->cancelled = true;
    return NULL;
}

static int run_watched(void *argument, struct error *err)
{
    struct timed_task *self = argument;
    struct work *work = self->work;
    pthread_t watcher;
    self->has_ended = self->is_late = false;
    if (thread_start(&watcher, watch, self, err) < 0)
        return error_status(err);
    int status = self->task(self->argument, err);
    pthread_mutex_lock(&self->lock);
    self->has_ended = true;
    pthread_cond_signal(&self->ended);
    pthread_mutex_unlock(&self->lock);
    pthread_join(watcher, NULL);
    /* A kill sets `killed` first, so in this order none is lost. */
    work->progress->cancelled = false;
    if (*work->killed)
        work->progress->cancelled = true;
    if (status >= 0 || !self->is_late)
        return status;
    *err = (struct error){0};
    return work_timed_out(work, err);
}

int work_retry_timed(struct work *work, const char *name, work_task *task, void *argument,
                     struct error *err)
{
    struct timed_task timed = {.work = work, .task = task, .argument = argument};
    return work->stage->timeout_nanos ? work_retry(work, name, run_watched, &timed, err)
                                      : work_retry(work, name, task, argument, err);
}

int work_open(struct work *work, struct request *request, const char *path, struct leaf leaf,
              struct error *err)
{
    request->tree.stage_prefix = work->stage_prefix;
    request->tree.parameters = work->stage->parameters;
    request->tree.edits = work->edits;
    /* What a stage is still making is never read by that name again. */
    request->is_transient = !strncmp(path, "@.", 2) || work->edits.own_rows ||
                            work->edits.stand_in || work->edits.drops_steps || work->override;
    struct cancel_token *adopted = cancel_token_adopt(NULL);
    cancel_token_adopt(adopted);
    bool is_own = path == work->stage->values[KEY_QUERY];
    /* A log may be gone between its rotation and its next line. */
    if (is_own && stage_takes_new_files(work->stage))
        request->tree.edits.awaits_files = request->tree.trusts_names = true;
    if (request_open(request, work->engine, path, leaf, adopted, err) < 0)
        return error_status(err);
    return is_own && work->override ? work->override->apply(work->override, request, err) : 0;
}

int work_query(struct work *work, const char *path, struct leaf leaf, struct restartable *output,
               struct error *err)
{
    SCOPED_REQUEST request = {0};
    if (work_open(work, &request, path, leaf, err) < 0 ||
        request_run(&request, work->progress, output, err) < 0)
        return error_status(err);
    work->is_unsteady |= !request.reusable;
    return 0;
}

int work_query_csv(struct work *work, const char *path, struct buffer *out, struct error *err)
{
    struct memory_output output = memory_output_into(out);
    struct leaf leaf = {.sink = catalog_sink(work->engine->catalog, text_of("csv"))};
    return work_query(work, path, leaf, &output.base, err);
}

int64_t work_count_rows(struct work *work, const char *path, struct error *err)
{
    SCOPED_BUFFER count = {0};
    struct memory_output output = memory_output_into(&count);
    struct leaf leaf;
    leaf_find(work->engine->catalog, "count", &leaf);
    return work_query(work, path, leaf, &output.base, err) ?: strtoll(count.data, NULL, 10);
}

int work_query_to_file(struct work *work, const char *path, struct leaf leaf, const char *file,
                       struct error *err)
{
    SCOPED_FILE_OUTPUT output = FILE_OUTPUT_CLOSED;
    unlink(file);
    return file_output_open(&output, file, err) ?: work_query(work, path, leaf, &output.base, err);
}

void step_append_column(struct buffer *step, const char *name)
{
    buffer_printf(step, "${");
    percent_encode(step, text_of(name), "/%");
    buffer_printf(step, "}");
}
