#include "engine/jobs/streaming/streaming.h"

#include "engine/exec/operators/execution.h"
#include "engine/exec/sort/sorter.h"
#include "engine/jobs/storage/rows_file.h"
#include "engine/jobs/streaming/line_encoder.h"

struct streaming {
    struct restartable restarter;
    struct work *work;
    struct restartable *rows;
    struct context context; /* of the shuffle, which outlasts the query's */
    struct sorter sorter;
    struct rows_writer writer;
    struct command_pool mappers, reducers;

    struct line_encoder line_encoder;
    uint32_t fed_file;
    uint64_t fed_bytes, task_end; /* among that file's lines */

    struct sorted_source sorted;
};

#define STREAMING_OF(pointer, member) CONTAINER_OF(pointer, struct streaming, member)

typedef int span_taker(struct streaming *self, uint32_t label, struct text lines,
                       struct error *err);

static int take_spans(struct streaming *self, struct task *task, span_taker *take,
                      struct error *err)
{
    SCOPED_BUFFER room = {0};
    for (const struct spill_block *block = task->blocks.first;; block = block->next) {
        struct text spans = buffer_text(&task->bytes);
        if (block && spill_block_view(block, &room, &spans, err) < 0)
            return error_status(err);
        for (uint32_t label; spans.size;) {
            struct text lines = line_span_take(&spans, &label);
            if (take(self, label, lines, err) < 0)
                return error_status(err);
        }
        if (!block)
            return 0;
    }
}

static int feed_mappers(struct streaming *self, uint32_t file, struct text lines, struct error *err)
{
    struct command_pool *command_pool = &self->mappers;
    if (file != self->fed_file)
        self->fed_bytes = self->task_end = 0;
    self->fed_file = file;
    while (lines.size) {
        for (; self->fed_bytes >= self->task_end;
             self->task_end += map_task_bytes(command_pool->count - 1))
            if (command_pool_start_task(command_pool, err) < 0 ||
                command_pool_open_task(command_pool,
                                       line_encoder_file_name(&self->line_encoder, file), err) < 0)
                return error_status(err);
        struct text own = lines_starting_within(lines, self->task_end - self->fed_bytes);
        if (command_pool_feed(command_pool, own, err) < 0)
            return error_status(err);
        self->fed_bytes += own.size;
        lines = text_between(own.data + own.size, lines.data + lines.size);
    }
    return 0;
}

static int commit_lines(struct oper *oper, struct task *task, struct error *err)
{
    return take_spans(STREAMING_OF(oper, line_encoder.base), task, feed_mappers, err);
}

/* Takes the place of the request's leaf. */
static int map_rows(struct context *context, struct request *request, struct output *output,
                    struct error *err)
{
    struct streaming *self = STREAMING_OF(output, restarter.output);
    struct plan *plan = &request->relation.plan;
    line_encoder_init(&self->line_encoder, context, &request->relation);
    self->line_encoder.ops.commit = commit_lines;
    self->fed_bytes = self->task_end = 0;
    if (rows_writer_begin(&self->writer, &self->rows->output, PAIR_COLUMNS, COUNT_OF(PAIR_COLUMNS),
                          err) < 0 ||
        plan_prepare(plan, goal_of(context, true), err) < 0 ||
        relation_run(context, &request->relation, &self->line_encoder.base, err) < 0)
        return error_status(err);
    /* With no lines, a mapper still runs once: it may fail, or have something to say. */
    if (!self->mappers.count && self->work->stage->values[KEY_MAP] &&
        command_pool_open_task(&self->mappers, line_encoder_file_name(&self->line_encoder, 0),
                               err) < 0)
        return error_status(err);
    return command_pool_finish(&self->mappers, err);
}

static bool restart(struct restartable *restarter)
{
    struct streaming *self = STREAMING_OF(restarter, restarter);
    command_pool_reset(&self->mappers);
    sorter_free(&self->sorter);
    work_count(self->work, self->mappers.counters, -1);
    json_object_clear(self->mappers.counters);
    return self->rows->restart(self->rows);
}

static int write_blocks(struct streaming *self, const struct block_list *blocks, struct error *err)
{
    SCOPED_BUFFER room = {0};
    struct text rows;
    for (const struct spill_block *block = blocks->first; block; block = block->next)
        if (spill_block_view(block, &room, &rows, err) < 0 ||
            rows_writer_append(&self->writer, rows, err) < 0)
            return error_status(err);
    return 0;
}

static int commit_map(struct command_pool *command_pool, struct block_list *blocks,
                      struct error *err)
{
    struct streaming *self = STREAMING_OF(command_pool, mappers);
    return self->work->stage->reducers ? sorter_add(&self->sorter, blocks, err)
                                       : write_blocks(self, blocks, err);
}

static int commit_reduce(struct command_pool *command_pool, struct block_list *blocks,
                         struct error *err)
{
    command_pool->work->progress->bytes_done++;
    return write_blocks(STREAMING_OF(command_pool, reducers), blocks, err);
}

static int read_sorted(struct sorted_source *source, struct merge *merge)
{
    struct task *task = merge->task;
    while (merge->record) {
        uint32_t partition = pair_partition(merge->record);
        size_t begin = line_span_begin(&task->bytes);
        do {
            pair_append_line(merge->record, &task->bytes);
            merge_next(merge);
        } while (merge->record && pair_partition(merge->record) == partition &&
                 task->bytes.size < task_block_bytes(task));
        if (line_span_end(task, begin, partition) < 0 || task_check(task) < 0)
            return error_status(&task->error);
    }
    return 0;
}

/* As in Hadoop, a reducer runs even if no key falls to it. */
static int reach_partition(struct command_pool *command_pool, uint32_t partition, struct error *err)
{
    while (command_pool->count <= partition)
        if (command_pool_start_task(command_pool, err) < 0 ||
            command_pool_open_task(command_pool, NULL, err) < 0)
            return error_status(err);
    return 0;
}

static int feed_reducers(struct streaming *self, uint32_t partition, struct text lines,
                         struct error *err)
{
    return reach_partition(&self->reducers, partition, err) < 0
               ? error_status(err)
               : command_pool_feed(&self->reducers, lines, err);
}

static int commit_sorted(struct row_source *source, struct task *task, struct error *err)
{
    return take_spans(STREAMING_OF(source, sorted.base), task, feed_reducers, err);
}

static int reduce(struct streaming *self, struct error *err)
{
    struct work *work = self->work;
    work_note(work, "reducing");
    work->progress->bytes_done = 0;
    work->progress->bytes_total = work->stage->reducers;
    self->sorted = (struct sorted_source){.base.commit = commit_sorted, .read = read_sorted};
    if (sorter_drain(&self->sorter, false, &self->sorted, err) < 0 ||
        pipeline_run(&(struct pipeline){.context = &self->context, .source = &self->sorted.base},
                     err) < 0 ||
        reach_partition(&self->reducers, work->stage->reducers - 1, err) < 0)
        return error_status(err);
    sorter_free(&self->sorter);
    return command_pool_finish(&self->reducers, err);
}

static int map_and_reduce(struct streaming *self, struct error *err)
{
    struct work *work = self->work;
    SCOPED_REQUEST request = {.write = map_rows};
    work_note(work, "mapping");
    if (work_open(work, &request, work->stage->values[KEY_QUERY], (struct leaf){.sink = &rows_sink},
                  err) < 0 ||
        request_run(&request, work->progress, &self->restarter, err) < 0 ||
        (work->stage->reducers && reduce(self, err) < 0))
        return error_status(err);
    work->is_unsteady |= !request.reusable;
    return rows_writer_finish(&self->writer, err);
}

int streaming_run(struct work *work, struct restartable *rows, struct error *err)
{
    json_auto_t *counters = json_object();
    struct streaming self = {
        .restarter.restart = restart,
        .work = work,
        .rows = rows,
        .sorter.context = &self.context,
        .mappers = {work, &self.context, true, commit_map, .counters = counters},
        .reducers = {work, &self.context, false, commit_reduce, .counters = counters}};
    context_init(&self.context, work->engine, work->progress);
    int status = counters ? map_and_reduce(&self, err) : error_no_memory(err);
    command_pool_reset(&self.mappers);
    command_pool_reset(&self.reducers);
    sorted_source_free(&self.sorted);
    sorter_free(&self.sorter);
    rows_writer_free(&self.writer);
    context_free(&self.context);
    return status;
}
