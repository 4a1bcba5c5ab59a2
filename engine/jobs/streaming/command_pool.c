/* The map or reduce tasks of a stage. Each has a thread of its own, and so holds no worker. */
#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/jobs/streaming/command.h"
#include "engine/jobs/streaming/streaming.h"

#include <paths.h>
#include <stdlib.h>

/* A combiner is started for each so many bytes of map output. */
enum { COMBINED_BYTES = 8 << 20, MOST_VARIABLES = 16 };
/* How far the others may run ahead of a slow task, for each thread. */
enum { TASKS_AHEAD = 8 };

struct crew_task {
    struct crew_task *next;
    struct crew *crew;
    pthread_t thread;
    _Atomic bool has_ended;
    uint32_t number, attempts;
    char name[32];
    const char *input_file;
    int input; /* kept for retries */
    uint64_t input_bytes;
    struct arena arena;

    /* Of the attempt. */
    struct command command;
    struct buffer made, combined; /* on their way to a piece */
    struct piece_list pieces;
};

static bool is_shuffled(const struct crew *crew)
{
    return crew->is_map && crew->work->stage->reducers;
}

static int seal_sorted(struct crew_task *task, struct buffer *records, struct error *err)
{
    struct context *context = task->crew->context;
    if (!records->size)
        return buffer_check(records, err);
    size_t spacing = MAX(records->size, context->engine->task_bytes) / 256;
    if (records_sort(records, NO_LIMIT, &(struct text){0}, err) < 0)
        return error_status(err);
    return records_seal(context, records, spacing, false, &task->pieces, err);
}

static int take_combined(void *owner, struct text lines, struct error *err)
{
    struct crew_task *task = owner;
    pairs_to_records(lines, task->crew->work->stage->reducers, &task->combined);
    return task->combined.size < COMBINED_BYTES ? buffer_check(&task->combined, err)
                                                : seal_sorted(task, &task->combined, err);
}

static int combine(struct crew_task *task, struct error *err)
{
    const struct work *work = task->crew->work;
    SCOPED_BUFFER lines = {0};
    if (records_sort(&task->made, NO_LIMIT, &(struct text){0}, err) < 0)
        return error_status(err);
    for (size_t at = 0; at < task->made.size; at += record_size(task->made.data + at))
        pair_append_line(task->made.data + at, &lines);
    buffer_free(&task->made);
    SCOPED_FD input = scratch_open(work->engine->cache_folder, err);
    if (input < 0 || buffer_check(&lines, err) < 0 ||
        scratch_write(input, buffer_text(&lines), 0, err) < 0)
        return error_status(err);
    buffer_free(&lines);
    struct command combiner = task->command;
    combiner.line = work->stage->values[KEY_COMBINE];
    combiner.input = input;
    combiner.take = take_combined;
    return command_run(&combiner, err) < 0 ? error_status(err)
                                           : seal_sorted(task, &task->combined, err);
}

static int seal(struct crew_task *task, bool is_last, struct error *err)
{
    struct crew *crew = task->crew;
    bool combines = is_shuffled(crew) && crew->work->stage->values[KEY_COMBINE];
    size_t least = is_last ? 1 : combines ? COMBINED_BYTES : crew->context->engine->task_bytes;
    if (task->made.failed || task->made.size < least)
        return buffer_check(&task->made, err);
    if (!is_shuffled(crew))
        return piece_seal(crew->context, &task->made, false, &task->pieces, err);
    return combines ? combine(task, err) : seal_sorted(task, &task->made, err);
}

static int take(void *owner, struct text lines, struct error *err)
{
    struct crew_task *task = owner;
    if (is_shuffled(task->crew))
        pairs_to_records(lines, task->crew->work->stage->reducers, &task->made);
    else if (pairs_to_blocks(lines, &task->made, err) < 0)
        return error_status(err);
    return seal(task, false, err);
}

/* Hadoop's job settings, under the names that it gives them. */
static char **make_variables(struct crew_task *task)
{
    const struct work *work = task->crew->work;
    struct arena *arena = &task->arena;
    char **variables = ARENA_NEW(arena, char *, MOST_VARIABLES), **next = variables;
    const char *id = arena_printf(arena, "0_0001_%c_%06u", *task->name, task->number);
    if (!variables || !id)
        return NULL;
    *next++ = arena_printf(arena, "mapreduce_job_id=job_0_0001");
    *next++ = arena_printf(arena, "mapreduce_job_name=%s.%s", work->job, work->stage->name);
    *next++ = arena_printf(arena, "mapreduce_job_reduces=%u", work->stage->reducers);
    *next++ = arena_printf(arena, "mapreduce_task_id=task_%s", id);
    *next++ = arena_printf(arena, "mapreduce_task_attempt_id=attempt_%s_%u", id, task->attempts++);
    *next++ = arena_printf(arena, "mapreduce_task_partition=%u", task->number);
    *next++ = arena_printf(arena, "mapreduce_task_ismap=%s", task->crew->is_map ? "true" : "false");
    /* Hadoop finds a script by its bare name. Coming last, none can hide a program. */
    const char *programs = getenv("PATH");
    *next++ = arena_printf(arena, "PATH=%s:.", programs ? programs : _PATH_DEFPATH);
    if (task->input_file) {
        *next++ = arena_printf(arena, "mapreduce_map_input_file=%s", task->input_file);
        *next++ = arena_printf(arena, "map_input_file=%s", task->input_file);
    }
    if (work->mount_point)
        *next++ = arena_printf(arena, "SIFTFS_MOUNT=%s", work->mount_point);
    return arena->failed ? NULL : variables;
}

static void clear_attempt(struct crew_task *task)
{
    piece_list_free(task->crew->context, &task->pieces);
    buffer_free(&task->made);
    buffer_free(&task->combined);
    json_decref(task->command.counters);
    task->command.counters = NULL;
}

static int attempt(void *argument, struct error *err)
{
    struct crew_task *task = argument;
    struct crew *crew = task->crew;
    const struct stage_spec *stage = crew->work->stage;
    const char *line = stage->values[crew->is_map ? KEY_MAP : KEY_REDUCE];
    clear_attempt(task);
    task->command = (struct command){
        .work = crew->work,
        .line = line ? line : "cat",
        .task = task->name,
        .variables = make_variables(task),
        .input = task->input,
        .deadline = stage->timeout_nanos ? clock_nanos(CLOCK_MONOTONIC) + stage->timeout_nanos : 0,
        .abandoned = &crew->abandoned,
        .counters = json_object(),
        .take = take,
        .owner = task};
    if (!task->command.variables || !task->command.counters)
        return error_no_memory(err);
    return command_run(&task->command, err) < 0 ? error_status(err) : seal(task, true, err);
}

static void *perform(void *argument)
{
    struct crew_task *task = argument;
    struct crew *crew = task->crew;
    struct error failure = {0};
    if (work_retry(crew->work, task->name, attempt, task, &failure) < 0)
        error_prefix(&failure, "%s%s%s: ", task->name, task->input_file ? " of " : "",
                     task->input_file ? task->input_file : "");
    close(task->input);
    task->input = -1;
    pthread_mutex_lock(&crew->lock);
    if (failure.code) {
        error_copy(&crew->failure, &failure);
        crew->abandoned = true;
    }
    task->has_ended = true;
    crew->running--;
    pthread_cond_signal(&crew->task_ended);
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static void task_free(struct crew_task *task)
{
    clear_attempt(task);
    fd_drop(&task->input);
    arena_free(&task->arena);
    free(task);
}

static int check_failure(struct crew *crew, struct error *err)
{
    /* It is set before `abandoned`, and never again. */
    return crew->abandoned ? error_copy(err, &crew->failure) : 0;
}

static struct crew_task *join_oldest(struct crew *crew)
{
    struct crew_task *task = crew->first;
    pthread_join(task->thread, NULL);
    crew->first = task->next;
    crew->started--;
    return task;
}

static int commit_oldest(struct crew *crew, struct error *err)
{
    struct crew_task *task = join_oldest(crew);
    int status = check_failure(crew, err);
    if (status == 0 && (status = crew->commit(crew, &task->pieces, err)) == 0) {
        counters_merge(crew->counters, task->command.counters, 1);
        work_count(crew->work, task->command.counters, 1);
        work_note(crew->work, "%s done", task->name);
    }
    task_free(task);
    return status;
}

int crew_open_task(struct crew *crew, const char *input_file, struct error *err)
{
    struct crew_task *task = crew->filling = calloc(1, sizeof *task);
    if (!task)
        return error_no_memory(err);
    task->crew = crew;
    task->number = crew->count++;
    snprintf(task->name, sizeof task->name, "%s %u", crew->is_map ? "map" : "reduce", task->number);
    task->input_file = input_file ? arena_copy(&task->arena, text_of(input_file)) : NULL;
    task->input = scratch_open(crew->work->engine->cache_folder, err);
    return task->arena.failed ? error_no_memory(err) : MIN(task->input, 0);
}

int crew_feed(struct crew *crew, struct text lines, struct error *err)
{
    struct crew_task *task = crew->filling;
    if (check_failure(crew, err) < 0 ||
        scratch_write(task->input, lines, task->input_bytes, err) < 0)
        return error_status(err);
    task->input_bytes += lines.size;
    return 0;
}

static int await_free_thread(struct crew *crew, struct error *err)
{
    unsigned threads = crew->work->engine->threads;
    pthread_mutex_lock(&crew->lock);
    while (crew->running >= threads)
        pthread_cond_wait(&crew->task_ended, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
    while (crew->first && (crew->first->has_ended || crew->started >= threads * TASKS_AHEAD))
        if (commit_oldest(crew, err) < 0)
            return error_status(err);
    return check_failure(crew, err);
}

int crew_start_task(struct crew *crew, struct error *err)
{
    struct crew_task *task = crew->filling;
    if (!task)
        return 0;
    if (await_free_thread(crew, err) < 0)
        return error_status(err);
    pthread_mutex_lock(&crew->lock);
    int status = thread_start(&task->thread, perform, task, err);
    crew->running += status == 0;
    pthread_mutex_unlock(&crew->lock);
    if (status < 0)
        return status;
    *(crew->first ? &crew->last->next : &crew->first) = task;
    crew->last = task;
    crew->filling = NULL;
    crew->started++;
    return 0;
}

int crew_finish(struct crew *crew, struct error *err)
{
    int status = crew_start_task(crew, err);
    while (status == 0 && crew->first)
        status = commit_oldest(crew, err);
    return status;
}

void crew_dismiss(struct crew *crew)
{
    crew->abandoned = true;
    while (crew->first)
        task_free(join_oldest(crew));
    if (crew->filling)
        task_free(crew->filling);
    crew->filling = NULL;
    crew->count = 0;
    crew->failure = (struct error){0};
    crew->abandoned = false;
}
