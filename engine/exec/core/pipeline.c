#include "engine/exec/core/pipeline.h"

#include "engine/exec/operators/rejects.h"
#include "engine/exec/scan/locate.h"

#include <stdlib.h>

static bool is_unwanted(struct patience *patience)
{
    const struct phase *phase = CONTAINER_OF(patience, struct phase, patience);
    return phase->stopping || phase->context->progress->cancelled;
}

int task_check(struct task *task)
{
    if (is_unwanted(&task->phase->patience))
        return error_set(&task->error, ECANCELED, "cancelled");
    return task->error.code ? error_status(&task->error) : 0;
}

void *task_state(struct task *task, size_t size)
{
    if (!task->state && !(task->state = calloc(1, size)))
        error_no_memory(&task->error);
    return task->state;
}

int task_expect(struct task *task, size_t size)
{
    struct buffer *bytes = &task->bytes;
    /* Growing by steps would copy the piece twice over. */
    if (bytes->size > size / 32 && bytes->capacity < size)
        buffer_reserve(bytes, size + size / 8 - bytes->size);
    return buffer_check(bytes, &task->error);
}

int task_seal(struct task *task, size_t least)
{
    if (task->bytes.size < MAX(least, 1))
        return task_expect(task, least);
    return piece_seal(task_context(task), &task->bytes, false, &task->pieces, &task->error);
}

void task_reject(struct task *task, struct origin origin, struct text reason)
{
    if (!task_context(task)->rejects)
        return;
    origin_append(&task->rejects, origin);
    buffer_append_varint(&task->rejects, reason.size);
    buffer_append_text(&task->rejects, reason);
}

int task_fault(struct task *task, struct origin origin, struct text reason)
{
    if (task->phase->skips_bad && origin.file) {
        task_reject(task, origin, reason);
        return 0;
    }
    /* Later operators see only the rows before a fault, so the latest fault is the earliest row. */
    task->fault.code = 0;
    error_record(&task->fault, EINVAL, "%.*s%s", (int)reason.size, reason.data,
                 origin.file ? "; read:bad=skip leaves such rows out" : "");
    task->fault_origin = origin;
    task->fault_count++;
    return STOP;
}

uint64_t task_output_bytes(const struct task *task)
{
    uint64_t bytes = task->bytes.size;
    for (const struct piece *piece = task->pieces.first; piece; piece = piece->next)
        bytes += piece->size;
    for (const struct piece *piece = task->tallies.first; piece; piece = piece->next)
        bytes += piece->size;
    return bytes;
}

int oper_restore_as_is(struct oper *self, struct task *task, int32_t file_shift)
{
    return task_seal(task, 0);
}

struct oper *phase_last(const struct phase *phase)
{
    struct oper *last = phase->first;
    while (last && last->next)
        last = last->next;
    return last;
}

int phase_run_scan(struct phase *phase, struct scanner *scanner, const struct relation *relation,
                   struct error *err)
{
    const struct engine *engine = phase->context->engine;
    return engine->scan ? engine->scan(phase, scanner, relation, err) : phase_run(phase, err);
}

static void work(struct pool_job *job)
{
    struct task *task = (struct task *)job;
    struct phase *phase = task->phase;
    struct oper *last = phase_last(phase);
    patience_adopt(&phase->patience);
    if (task_check(task) == 0)
        phase->feed->run(phase->feed, task);
    if (last && last->ops->finish && !task->kept && !task->error.code && !task->fault.code)
        last->ops->finish(last, task);
    if (task->state && last && last->ops->discard)
        last->ops->discard(task);
    free(task->state);
    task->state = NULL;
    if (task->scratch.failed || task->rejects.failed || task->bytes.failed)
        error_no_memory(&task->error);
    arena_free(&task->scratch);
    matcher_free(&task->matcher);
    patience_adopt(NULL);
}

static void clear_outcome(struct task *task)
{
    piece_list_free(task_context(task), &task->pieces);
    piece_list_free(task_context(task), &task->tallies);
    task->only_tallies_numbers = false;
    buffer_free(&task->bytes);
    buffer_free(&task->rejects);
    buffer_free(&task->evidence);
    task->rows = task->rows_read = 0;
    task->provisional = false;
    task->error.code = task->fault.code = 0;
}

static void submit(struct phase *phase, struct task *task)
{
    for (struct oper *each = phase->first; each; each = each->next)
        if (each->ops->prepare)
            each->ops->prepare(each, task);
    task->job.run = work;
    pool_submit(phase->context->engine->pool, &task->job);
}

/* Whether the guesses that the task started with have held. */
static bool confirm(struct phase *phase, struct task *task)
{
    bool held = !phase->feed->confirm || phase->feed->confirm(phase->feed, task);
    for (struct oper *each = phase->first; each && held; each = each->next)
        held = !each->ops->confirm || each->ops->confirm(each, task);
    return held;
}

static int commit(struct phase *phase, struct task *task, struct error *err)
{
    struct context *context = phase->context;
    if (task->error.code)
        return error_copy(err, &task->error);
    if (task->fault.code)
        return locate_fault(context, task->fault_origin, &task->fault, err);
    context->provisional |= task->provisional;
    if (task->rejects.size && rejects_add(context->rejects, buffer_text(&task->rejects), err) < 0)
        return error_status(err);
    int status = phase->feed->commit ? phase->feed->commit(phase->feed, task, err) : 0;
    for (struct oper *each = phase->first; each && status >= 0; each = each->next) {
        int own = each->ops->commit ? each->ops->commit(each, task, err) : 0;
        status = own ? own : status;
    }
    return status;
}

static int finish_task(struct phase *phase, struct task *task, struct error *err)
{
    struct engine *engine = phase->context->engine;
    pool_wait(engine->pool, &task->job);
    if (!confirm(phase, task)) {
        engine->stats.tasks_redone++;
        clear_outcome(task);
        submit(phase, task);
        pool_wait(engine->pool, &task->job);
    }
    int status = commit(phase, task, err);
    clear_outcome(task);
    return status;
}

int phase_run(struct phase *phase, struct error *err)
{
    size_t window = (size_t)phase->context->engine->threads * 2 + 1;
    struct task *tasks = calloc(window, sizeof *tasks);
    if (!tasks)
        return error_no_memory(err);
    phase->patience.is_over = is_unwanted;
    uint64_t started = 0, finished = 0;
    int status = 0, feeding = 0;
    while (status == 0 && (feeding == 0 || finished < started)) {
        if (feeding != 0 || started - finished == window) {
            status = finish_task(phase, &tasks[finished++ % window], err);
            continue;
        }
        struct task *task = &tasks[started % window];
        *task = (struct task){.phase = phase, .index = started};
        feeding = phase->feed->next(phase->feed, task, err);
        status = MIN(feeding, 0);
        if (feeding == 0) {
            submit(phase, task);
            started++;
        }
    }
    phase->stopping = true;
    for (; finished < started; finished++) {
        pool_wait(phase->context->engine->pool, &tasks[finished % window].job);
        clear_outcome(&tasks[finished % window]);
    }
    free(tasks);
    return MIN(status, 0);
}
