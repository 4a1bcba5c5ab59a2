/* The map or reduce tasks of a stage. Each has a thread of its own, and so holds no worker. */
#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/jobs/streaming/command.h"
#include "engine/jobs/streaming/line_ends.h"
#include "engine/jobs/streaming/streaming.h"

#include <stdlib.h>

/* A combiner is started for each so many bytes of map output. */
enum { COMBINED_BYTES = 8 << 20, MOST_VARIABLES = 16 };
/* How far the others may run ahead of a slow task, for each thread. */
enum { TASKS_AHEAD = 8 };

struct command_pool_task {
    struct command_pool_task *next;
    struct command_pool *command_pool;
    pthread_t thread;
    _Atomic bool has_ended;
    uint32_t number, attempts;
    char name[32];
    const char *input_file;
    int input; /* kept for retries */
    uint64_t input_bytes, input_returns;
    struct arena arena;

    /* Of the attempt. */
    struct command command;
    struct buffer made, combined; /* on their way to a block */
    struct block_list blocks;
};

static bool is_shuffled(const struct command_pool *command_pool)
{
    return command_pool->is_map && command_pool->work->stage->reducers;
}

static int seal_sorted(struct command_pool_task *task, struct buffer *records, struct error *err)
{
    struct context *context = task->command_pool->context;
    if (!records->size)
        return buffer_check(records, err);
    size_t spacing = MAX(records->size, context->engine->task_bytes) / 256;
    if (records_sort(records, NO_LIMIT, &(struct text){0}, err) < 0)
        return error_status(err);
    return records_seal(context, records, spacing, false, &task->blocks, err);
}

static int take_combined(void *owner, struct text lines, struct error *err)
{
    struct command_pool_task *task = owner;
    pairs_to_records(lines, task->command_pool->work->stage->reducers, &task->combined);
    return task->combined.size < COMBINED_BYTES ? buffer_check(&task->combined, err)
                                                : seal_sorted(task, &task->combined, err);
}

static int combine(struct command_pool_task *task, struct error *err)
{
    const struct work *work = task->command_pool->work;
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
    struct command combiner = task->command;
    combiner.input_returns = fields_ending_with_return(buffer_text(&lines));
    buffer_free(&lines);
    combiner.line = work->stage->values[KEY_COMBINE];
    combiner.input = input;
    combiner.take = take_combined;
    return command_run(&combiner, err) < 0 ? error_status(err)
                                           : seal_sorted(task, &task->combined, err);
}

static int seal(struct command_pool_task *task, bool is_last, struct error *err)
{
    struct command_pool *command_pool = task->command_pool;
    bool combines = is_shuffled(command_pool) && command_pool->work->stage->values[KEY_COMBINE];
    size_t least = is_last    ? 1
                   : combines ? COMBINED_BYTES
                              : command_pool->context->engine->task_bytes;
    if (task->made.failed || task->made.size < least)
        return buffer_check(&task->made, err);
    if (!is_shuffled(command_pool))
        return spill_block_seal(command_pool->context, &task->made, false, &task->blocks, err);
    return combines ? combine(task, err) : seal_sorted(task, &task->made, err);
}

static int take(void *owner, struct text lines, struct error *err)
{
    struct command_pool_task *task = owner;
    if (is_shuffled(task->command_pool))
        pairs_to_records(lines, task->command_pool->work->stage->reducers, &task->made);
    else if (pairs_to_blocks(lines, &task->made, err) < 0)
        return error_status(err);
    return seal(task, false, err);
}

/* Hadoop's job settings, under the names that it gives them. */
static char **make_variables(struct command_pool_task *task)
{
    const struct work *work = task->command_pool->work;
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
    *next++ = arena_printf(arena, "mapreduce_task_ismap=%s",
                           task->command_pool->is_map ? "true" : "false");
    if (task->input_file) {
        *next++ = arena_printf(arena, "mapreduce_map_input_file=%s", task->input_file);
        *next++ = arena_printf(arena, "map_input_file=%s", task->input_file);
    }
    return arena->failed ? NULL : variables;
}

static void clear_attempt(struct command_pool_task *task)
{
    block_list_free(task->command_pool->context, &task->blocks);
    buffer_free(&task->made);
    buffer_free(&task->combined);
    json_decref(task->command.counters);
    task->command.counters = NULL;
}

static int attempt(void *argument, struct error *err)
{
    struct command_pool_task *task = argument;
    struct command_pool *command_pool = task->command_pool;
    const struct stage_spec *stage = command_pool->work->stage;
    const char *line = stage->values[command_pool->is_map ? KEY_MAP : KEY_REDUCE];
    clear_attempt(task);
    task->command = (struct command){
        .work = command_pool->work,
        .line = line ? line : "cat",
        .task = task->name,
        .variables = make_variables(task),
        .input = task->input,
        .input_returns = task->input_returns,
        .deadline = stage->timeout_nanos ? clock_nanos(CLOCK_MONOTONIC) + stage->timeout_nanos : 0,
        .abandoned = &command_pool->abandoned,
        .counters = json_object(),
        .take = take,
        .owner = task};
    if (!task->command.variables || !task->command.counters)
        return error_no_memory(err);
    return command_run(&task->command, err) < 0 ? error_status(err) : seal(task, true, err);
}

static void *perform(void *argument)
{
    struct command_pool_task *task = argument;
    struct command_pool *command_pool = task->command_pool;
    struct error failure = {0};
    if (work_retry(command_pool->work, task->name, attempt, task, &failure) < 0)
        error_prefix(&failure, "%s%s%s: ", task->name, task->input_file ? " of " : "",
                     task->input_file ? task->input_file : "");
    close(task->input);
    task->input = -1;
    pthread_mutex_lock(&command_pool->lock);
    if (failure.code) {
        error_copy(&command_pool->failure, &failure);
        command_pool->abandoned = true;
    }
    task->has_ended = true;
    command_pool->running--;
    pthread_cond_signal(&command_pool->task_ended);
    pthread_mutex_unlock(&command_pool->lock);
    return NULL;
}

static void task_free(struct command_pool_task *task)
{
    clear_attempt(task);
    fd_drop(&task->input);
    arena_free(&task->arena);
    free(task);
}

static int check_failure(struct command_pool *command_pool, struct error *err)
{
    /* It is set before `abandoned`, and never again. */
    return command_pool->abandoned ? error_copy(err, &command_pool->failure) : 0;
}

static struct command_pool_task *join_oldest(struct command_pool *command_pool)
{
    struct command_pool_task *task = command_pool->first;
    pthread_join(task->thread, NULL);
    command_pool->first = task->next;
    command_pool->started--;
    return task;
}

static int commit_oldest(struct command_pool *command_pool, struct error *err)
{
    struct command_pool_task *task = join_oldest(command_pool);
    int status = check_failure(command_pool, err);
    if (status == 0 && (status = command_pool->commit(command_pool, &task->blocks, err)) == 0) {
        counters_merge(command_pool->counters, task->command.counters, 1);
        work_count(command_pool->work, task->command.counters, 1);
        work_note(command_pool->work, "%s done", task->name);
    }
    task_free(task);
    return status;
}

int command_pool_open_task(struct command_pool *command_pool, const char *input_file,
                           struct error *err)
{
    struct command_pool_task *task = command_pool->filling = calloc(1, sizeof *task);
    if (!task)
        return error_no_memory(err);
    task->command_pool = command_pool;
    task->number = command_pool->count++;
    snprintf(task->name, sizeof task->name, "%s %u", command_pool->is_map ? "map" : "reduce",
             task->number);
    task->input_file = input_file ? arena_copy(&task->arena, text_of(input_file)) : NULL;
    task->input = scratch_open(command_pool->work->engine->cache_folder, err);
    return task->arena.failed ? error_no_memory(err) : MIN(task->input, 0);
}

int command_pool_feed(struct command_pool *command_pool, struct text lines, struct error *err)
{
    struct command_pool_task *task = command_pool->filling;
    if (check_failure(command_pool, err) < 0 ||
        scratch_write(task->input, lines, task->input_bytes, err) < 0)
        return error_status(err);
    task->input_bytes += lines.size;
    task->input_returns += fields_ending_with_return(lines);
    return 0;
}

static int await_free_thread(struct command_pool *command_pool, struct error *err)
{
    unsigned threads = command_pool->work->engine->threads;
    pthread_mutex_lock(&command_pool->lock);
    while (command_pool->running >= threads)
        pthread_cond_wait(&command_pool->task_ended, &command_pool->lock);
    pthread_mutex_unlock(&command_pool->lock);
    while (command_pool->first &&
           (command_pool->first->has_ended || command_pool->started >= threads * TASKS_AHEAD))
        if (commit_oldest(command_pool, err) < 0)
            return error_status(err);
    return check_failure(command_pool, err);
}

int command_pool_start_task(struct command_pool *command_pool, struct error *err)
{
    struct command_pool_task *task = command_pool->filling;
    if (!task)
        return 0;
    if (await_free_thread(command_pool, err) < 0)
        return error_status(err);
    pthread_mutex_lock(&command_pool->lock);
    int status = thread_start(&task->thread, perform, task, err);
    command_pool->running += status == 0;
    pthread_mutex_unlock(&command_pool->lock);
    if (status < 0)
        return status;
    *(command_pool->first ? &command_pool->last->next : &command_pool->first) = task;
    command_pool->last = task;
    command_pool->filling = NULL;
    command_pool->started++;
    return 0;
}

int command_pool_finish(struct command_pool *command_pool, struct error *err)
{
    int status = command_pool_start_task(command_pool, err);
    while (status == 0 && command_pool->first)
        status = commit_oldest(command_pool, err);
    return status;
}

void command_pool_reset(struct command_pool *command_pool)
{
    command_pool->abandoned = true;
    while (command_pool->first)
        task_free(join_oldest(command_pool));
    if (command_pool->filling)
        task_free(command_pool->filling);
    command_pool->filling = NULL;
    command_pool->count = 0;
    command_pool->failure = (struct error){0};
    command_pool->abandoned = false;
}
