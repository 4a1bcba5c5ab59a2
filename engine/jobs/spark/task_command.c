/* One map or reduce task, run by a command pool of one just as on the coordinator's own machine. */
#include "engine/jobs/spark/file_bundle.h"
#include "engine/jobs/spark/worker.h"
#include "engine/jobs/streaming/line_encoder.h"
#include "engine/jobs/streaming/streaming.h"

#include <stdlib.h>

enum { MOST_LOG_BYTES = 1 << 20, WHOLE_FETCH_BYTES = 16 << 20 };

struct command_task {
    struct work work;
    struct worker *worker;
    struct stage_spec stage;
    struct context context;
    struct sorter sorter; /* a mapper's output, or a reducer's input */
    struct command_pool command_pool;
    struct sorted_source sorted;
    char status[256];
};

static void put_entry(struct buffer *log, enum log_kind kind, struct text line)
{
    buffer_append_varint(log, kind);
    field_put(log, line);
}

/* Only the command pool's one thread logs. */
static void keep_line(struct work *work, const char *task, struct text line)
{
    struct buffer *log = &((struct command_task *)work)->worker->log;
    if (log->size >= MOST_LOG_BYTES)
        return;
    put_entry(log, task ? LOG_STDERR : LOG_ROUTINE, line);
    if (log->size >= MOST_LOG_BYTES)
        put_entry(log, LOG_STDERR, text_of("its stderr passes 1 MiB; the rest is left out"));
}

static void keep_status(struct work *work, struct text status)
{
    struct command_task *self = (struct command_task *)work;
    snprintf(self->status, sizeof self->status, "%.*s", (int)status.size, status.data);
}

static void drop_note(struct work *work, struct text note)
{
}

static void keep_counters(struct work *work, json_t *counters, int sign)
{
    struct buffer *out = &((struct command_task *)work)->worker->counters;
    char *text = json_dumps(counters, JSON_COMPACT);
    out->failed |= !text;
    buffer_append_text(out, text_of(text ? text : ""));
    free(text);
}

static bool is_shuffled(const struct command_task *self)
{
    return self->command_pool.is_map && self->stage.reducers;
}

static int commit(struct command_pool *command_pool, struct block_list *blocks, struct error *err)
{
    struct command_task *self = CONTAINER_OF(command_pool, struct command_task, command_pool);
    if (!is_shuffled(self))
        return worker_send_blocks(self->worker, &self->context, blocks, err);
    return sorter_add(&self->sorter, blocks, err) < 0
               ? error_status(err)
               : worker_send_records(self->worker, &self->sorter, err);
}

static int feed_mapper(struct command_task *self, struct error *err)
{
    SCOPED_MESSAGE data = {0};
    uint32_t label;
    int status;
    while ((status = worker_receive(&data, err)) > 0)
        for (struct text spans = buffer_text(&data.body); spans.size;)
            if (command_pool_feed(&self->command_pool, line_span_take(&spans, &label), err) < 0)
                return error_status(err);
    return status;
}

static int read_sorted(struct sorted_source *source, struct merge *merge)
{
    struct command_task *self = source->owner;
    struct task *task = merge->task;
    for (struct buffer *lines = &task->bytes; merge->record; lines->size = 0) {
        for (; merge->record && lines->size < task_block_bytes(task); merge_next(merge))
            pair_append_line(merge->record, lines);
        if (buffer_check(lines, &task->error) < 0 ||
            command_pool_feed(&self->command_pool, buffer_text(lines), &task->error) < 0)
            return error_status(&task->error);
    }
    return 0;
}

static int feed_reducer(struct command_task *self, struct error *err)
{
    self->sorted = (struct sorted_source){.read = read_sorted, .owner = self};
    if (worker_receive_records(&self->sorter, err) < 0 ||
        sorter_drain(&self->sorter, true, &self->sorted, err) < 0 ||
        pipeline_run(&(struct pipeline){.context = &self->context, .source = &self->sorted.base},
                     err) < 0)
        return error_status(err);
    sorter_free(&self->sorter);
    return 0;
}

static void read_stage(struct command_task *self, const char **from)
{
    struct stage_spec *stage = &self->stage;
    self->work.job = field_take_string(from);
    stage->name = field_take_string(from);
    for (int key = 0; key < KEY_COUNT; key++)
        stage->values[key] = field_take_string(from);
    stage->parameters = field_take(from);
    stage->reducers = (unsigned)varint_take(from);
    stage->retries = (unsigned)varint_take(from);
    stage->timeout_nanos = (int64_t)varint_take(from);
}

/* A command that fails has had the stage's retries, so Spark is not to add its own. */
static int perform(struct command_task *self, struct error *err)
{
    struct worker *worker = self->worker;
    const char *from = worker->share.data;
    struct share share;
    field_take_struct(&from, &share, sizeof share);
    read_stage(self, &worker->spec);
    self->command_pool.count = share.number;
    if (file_bundle_unpack(&worker->spec, self->work.files, err) < 0 ||
        command_pool_open_task(&self->command_pool, field_take_string(&from), err) < 0 ||
        (self->command_pool.is_map ? feed_mapper : feed_reducer)(self, err) < 0)
        return error_status(err);
    command_pool_finish(&self->command_pool, &worker->error);
    if (*self->status)
        put_entry(&worker->log, LOG_STATUS, text_of(self->status));
    /* A command need not make the same bytes twice, unless they are fetched in several parts. */
    worker->is_repeatable = !is_shuffled(self) && worker->report.output_bytes > WHOLE_FETCH_BYTES;
    return 0;
}

int task_command(struct worker *worker, bool is_map, struct error *err)
{
    static const struct observer observer = {
        .log = keep_line, .note = drop_note, .status = keep_status, .count = keep_counters};
    json_auto_t *counters = json_object();
    struct path files = path_of("%s/files", worker->engine.cache_folder);
    struct command_task self = {
        .work = {.observer = &observer,
                 .engine = &worker->engine,
                 .stage = &self.stage,
                 .files = files.text,
                 .scratch = worker->engine.cache_folder,
                 .progress = &worker->progress,
                 .killed = &worker->progress.cancelled},
        .worker = worker,
        .sorter.context = &self.context,
        .command_pool = {&self.work, &self.context, is_map, commit, .counters = counters}};
    context_init(&self.context, &worker->engine, &worker->progress);
    int status = counters ? perform(&self, err) : error_no_memory(err);
    command_pool_reset(&self.command_pool);
    sorter_free(&self.sorter);
    context_free(&self.context);
    return status;
}
