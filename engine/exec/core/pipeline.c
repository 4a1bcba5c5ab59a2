#include "engine/exec/core/pipeline.h"

#include "engine/base/spare_blocks.h"
#include "engine/exec/core/locate.h"

#include <stdlib.h>

static bool is_unwanted(struct cancel_token *cancel_token)
{
    const struct pipeline *pipeline = CONTAINER_OF(cancel_token, struct pipeline, cancel_token);
    return pipeline->stopping || pipeline->context->progress->cancelled;
}

int task_check(struct task *task)
{
    pool_yield();
    if (is_unwanted(&task->pipeline->cancel_token))
        return error_cancelled(&task->error);
    return task->error.code ? error_status(&task->error) : 0;
}

void *task_state(struct task *task, size_t size)
{
    if (!task->state && !(task->state = calloc(1, size)))
        error_no_memory(&task->error);
    return task->state;
}

struct arena task_borrow_arena(struct task *task)
{
    struct buffer *spares = &task->spare_arenas;
    if (!spares->size)
        return (struct arena){0};
    spares->size -= sizeof(struct arena);
    return BUFFER_ITEMS(spares, struct arena)[BUFFER_COUNT(spares, struct arena)];
}

void task_return_arena(struct task *task, struct arena *arena)
{
    arena_reset(arena);
    if (!arena->failed && buffer_reserve(&task->spare_arenas, sizeof *arena))
        buffer_append(&task->spare_arenas, arena, sizeof *arena);
    else
        arena_free(arena);
}

int task_expect(struct task *task, size_t size)
{
    struct buffer *bytes = &task->bytes;
    /* Growing by steps would copy the block twice over. */
    if (bytes->size > size / 32 && bytes->capacity < size)
        buffer_reserve(bytes, size + size / 8 - bytes->size);
    return buffer_check(bytes, &task->error);
}

int task_seal(struct task *task, size_t least)
{
    if (task->bytes.size < MAX(least, 1))
        return task_expect(task, least);
    return spill_block_seal(task_context(task), &task->bytes, false, &task->blocks, &task->error);
}

void task_reject(struct task *task, struct origin origin, struct text reason)
{
    if (!task_context(task)->rejects)
        return;
    origin_append(&task->rejects, origin);
    buffer_append_sized(&task->rejects, reason);
}

int task_fault(struct task *task, struct origin origin, struct value failure)
{
    struct text reason = value_bytes(failure);
    if (task->pipeline->skips_bad && origin.file) {
        task_reject(task, origin, reason);
        return 0;
    }
    /* Later operators see only the rows before a fault, so the latest fault is the earliest row. */
    task->fault.code = 0;
    error_record(&task->fault, EINVAL, "%.*s%s", (int)reason.size, reason.data,
                 origin.file && failure.dialect != FAILURE_IS_USUAL
                     ? "; read:bad=skip leaves such rows out"
                     : "");
    task->fault_origin = origin;
    task->fault_count++;
    return STOP;
}

uint64_t task_output_bytes(const struct task *task)
{
    uint64_t bytes = task->bytes.size;
    for (const struct spill_block *block = task->blocks.first; block; block = block->next)
        bytes += block->size;
    return bytes;
}

int oper_restore_as_is(struct oper *self, struct task *task, int32_t file_shift)
{
    return task_seal(task, 0);
}

void oper_free(struct oper *self)
{
    free(self);
}

struct oper *pipeline_last(const struct pipeline *pipeline)
{
    struct oper *last = pipeline->first;
    while (last && last->next)
        last = last->next;
    return last;
}

int pipeline_run_scan(struct pipeline *pipeline, struct scanner *scanner, struct error *err)
{
    const struct engine *engine = pipeline->context->engine;
    return engine->scan ? engine->scan(pipeline, scanner, err) : pipeline_run(pipeline, err);
}

static void work(struct pool_job *job)
{
    struct task *task = (struct task *)job;
    struct pipeline *pipeline = task->pipeline;
    struct oper *last = pipeline_last(pipeline);
    cancel_token_adopt(&pipeline->cancel_token);
    spare_blocks_begin();
    if (task_check(task) == 0)
        pipeline->source->run(pipeline->source, task);
    if (last && last->ops->finish && !task->kept && !task->error.code && !task->fault.code)
        last->ops->finish(last, task);
    if (task->state && last && last->ops->discard)
        last->ops->discard(task);
    free(task->state);
    task->state = NULL;
    if (task->scratch.failed || task->rejects.failed || task->bytes.failed ||
        task->evaluator.census.failed)
        error_no_memory(&task->error);
    arena_free(&task->scratch);
    for (size_t i = 0; i < BUFFER_COUNT(&task->spare_arenas, struct arena); i++)
        arena_free(BUFFER_ITEMS(&task->spare_arenas, struct arena) + i);
    buffer_free(&task->spare_arenas);
    matcher_free(&task->evaluator.matcher);
    spare_blocks_end();
    cancel_token_adopt(NULL);
}

static void clear_outcome(struct task *task)
{
    block_list_free(task_context(task), &task->blocks);
    buffer_free(&task->evaluator.census);
    buffer_free(&task->bytes);
    buffer_free(&task->rejects);
    buffer_free(&task->range_hashes);
    task->rows = task->rows_pushed = task->rows_read = 0;
    task->unfinished = (struct origin){0};
    task->provisional = false;
    task->error.code = task->fault.code = 0;
}

static void submit(struct pipeline *pipeline, struct task *task)
{
    for (struct oper *each = pipeline->first; each; each = each->next)
        if (each->ops->prepare)
            each->ops->prepare(each, task);
    task->evaluator =
        (struct evaluator){.plan = pipeline->plan,
                           .err = &task->error,
                           .has_checked_markers = pipeline->context->precautions & CHECKS_MARKERS};
    task->job.run = work;
    pool_submit(pipeline->context->engine->pool, &task->job);
}

/* Whether the guesses that the task started with have held. */
static bool confirm(struct pipeline *pipeline, struct task *task)
{
    bool held = !pipeline->source->confirm || pipeline->source->confirm(pipeline->source, task);
    for (struct oper *each = pipeline->first; each && held; each = each->next)
        held = !each->ops->confirm || each->ops->confirm(each, task);
    return held;
}

static int commit(struct pipeline *pipeline, struct task *task, struct error *err)
{
    struct context *context = pipeline->context;
    if (task->error.code)
        return error_copy(err, &task->error);
    if (task->fault.code)
        return locate_fault(context, task->fault_origin, &task->fault, err);
    context->provisional |= task->provisional;
    if (task->unfinished.file)
        context_file(context, task->unfinished.file)->unfinished_offset = task->unfinished.offset;
    census_merge(&pipeline->census, buffer_text(&task->evaluator.census));
    if (task->rejects.size &&
        context->rejects->add(context->rejects, buffer_text(&task->rejects), err) < 0)
        return error_status(err);
    int status =
        pipeline->source->commit ? pipeline->source->commit(pipeline->source, task, err) : 0;
    for (struct oper *each = pipeline->first; each && status >= 0; each = each->next) {
        int own = each->ops->commit ? each->ops->commit(each, task, err) : 0;
        status = own ? own : status;
    }
    return status;
}

static int finish_task(struct pipeline *pipeline, struct task *task, struct error *err)
{
    struct engine *engine = pipeline->context->engine;
    pool_wait(engine->pool, &task->job);
    if (!confirm(pipeline, task)) {
        engine->stats.tasks_redone++;
        clear_outcome(task);
        submit(pipeline, task);
        pool_wait(engine->pool, &task->job);
    }
    int status = commit(pipeline, task, err);
    clear_outcome(task);
    return status;
}

int pipeline_run(struct pipeline *pipeline, struct error *err)
{
    size_t window = (size_t)pipeline->context->engine->threads * 2 + 1;
    struct task *tasks = calloc(window, sizeof *tasks);
    if (!tasks)
        return error_no_memory(err);
    pipeline->cancel_token.is_cancelled = is_unwanted;
    uint64_t started = 0, finished = 0;
    int status = 0, feeding = 0;
    while (status == 0 && (feeding == 0 || finished < started)) {
        if (feeding != 0 || started - finished == window) {
            status = finish_task(pipeline, &tasks[finished++ % window], err);
            continue;
        }
        struct task *task = &tasks[started % window];
        *task = (struct task){.pipeline = pipeline, .index = started};
        feeding = pipeline->source->next(pipeline->source, task, err);
        status = MIN(feeding, 0);
        if (feeding == 0) {
            submit(pipeline, task);
            started++;
        }
    }
    pipeline->stopping = true;
    for (; finished < started; finished++) {
        pool_wait(pipeline->context->engine->pool, &tasks[finished % window].job);
        clear_outcome(&tasks[finished % window]);
    }
    free(tasks);
    if (status >= 0)
        status = census_validate(&pipeline->census, pipeline->plan, err);
    buffer_free(&pipeline->census);
    return MIN(status, 0);
}
