#include "engine/jobs/spark/task.h"

#include "engine/base/hash.h"
#include "engine/base/version.h"
#include "engine/jobs/spark/worker.h"

#include <unistd.h>

enum { SAMPLES_PER_TASK = 64 };

int worker_receive(struct message *data, struct error *err)
{
    return message_receive(STDIN_FILENO, data, err) < 0 ? error_status(err)
                                                        : data->kind == MESSAGE_DATA;
}

int sorter_load(struct sorter *sorter, struct buffer *records, struct error *err)
{
    struct block_list blocks = {0};
    size_t spacing = MAX(records->size, sorter->context->engine->task_bytes) / 256;
    if (records_seal(sorter->context, records, spacing, false, &blocks, err) == 0)
        sorter_add(sorter, &blocks, err);
    block_list_free(sorter->context, &blocks);
    return err->code ? error_status(err) : 0;
}

int worker_receive_records(struct sorter *sorter, struct error *err)
{
    SCOPED_MESSAGE data = {0};
    int status;
    while ((status = worker_receive(&data, err)) > 0)
        if (sorter_load(sorter, &data.body, err) < 0)
            return error_status(err);
    return status;
}

int worker_send(struct worker *worker, struct text data, struct error *err)
{
    worker->report.output_bytes += data.size;
    return data.size ? message_send(STDIN_FILENO, MESSAGE_DATA, 0, data, err) : 0;
}

int worker_send_blocks(struct worker *worker, struct context *context,
                       const struct block_list *blocks, struct error *err)
{
    SCOPED_BUFFER room = {0};
    struct text bytes;
    for (const struct spill_block *block = blocks->first; block; block = block->next)
        if (spill_block_view(block, &room, &bytes, err) < 0 || worker_send(worker, bytes, err) < 0)
            return error_status(err);
    return 0;
}

struct record_sender {
    struct sorted_source source;
    struct worker *worker;
    const struct sorter *sorter;
    uint64_t spacing;
    struct sample sample; /* the one whose bytes are being counted */
};

static void take_samples(struct record_sender *self, struct text records)
{
    for (const char *record = records.data; record < records.data + records.size;
         record += record_size(record)) {
        if (!self->sample.bytes || self->sample.bytes >= self->spacing) {
            struct text key = record_key(record);
            if (self->sample.bytes)
                buffer_append(&self->worker->index, &self->sample, sizeof self->sample);
            self->sample =
                (struct sample){.boundary.key_size = (uint8_t)MIN(key.size, BOUNDARY_KEY_BYTES)};
            memcpy(self->sample.boundary.key, key.data, self->sample.boundary.key_size);
        }
        self->sample.bytes += record_size(record);
    }
}

static int send_sorted(struct sorted_source *source, struct merge *merge)
{
    struct record_sender *self = (struct record_sender *)source;
    struct task *task = merge->task;
    struct buffer *out = &task->bytes;
    while (merge->record) {
        while (merge->record && out->size < task_block_bytes(task)) {
            if (self->sorter->fold) {
                self->sorter->fold(self->sorter->owner, merge, out);
            } else {
                buffer_append(out, merge->record, record_size(merge->record));
                merge_next(merge);
            }
        }
        if (buffer_check(out, &task->error) < 0 || task_check(task) < 0)
            return error_status(&task->error);
        take_samples(self, buffer_text(out));
        if (worker_send(self->worker, buffer_text(out), &task->error) < 0)
            return error_status(&task->error);
        out->size = 0;
    }
    if (self->sample.bytes)
        buffer_append(&self->worker->index, &self->sample, sizeof self->sample);
    return 0;
}

int worker_send_records(struct worker *worker, struct sorter *sorter, struct error *err)
{
    struct record_sender self = {.source.read = send_sorted, .worker = worker, .sorter = sorter};
    if (sorter_drain(sorter, true, &self.source, err) < 0)
        return error_status(err);
    for (uint32_t i = 0; i < self.source.run_count; i++)
        self.spacing += self.source.runs[i].size;
    self.spacing = MIN(self.spacing / SAMPLES_PER_TASK, worker->engine.task_bytes);
    return pipeline_run(&(struct pipeline){.context = sorter->context, .source = &self.source.base},
                        err);
}

/*
 * If Spark loses an output it runs the task again, and the coordinator never sees that report. The
 * driver compares the stamps, so that an output which came out differently is not used.
 */
static uint32_t stamp(const struct worker *worker)
{
    const struct report *report = &worker->report;
    uint64_t facts[] = {(uint64_t)report->error_code, (uint64_t)report->fault_code,
                        report->started_at, report->stopped_at,
                        worker->is_repeatable ? report->output_bytes : 0};
    return (uint32_t)XXH3_64bits(facts, sizeof facts);
}

static int send_report(struct worker *worker, struct error *err)
{
    SCOPED_BUFFER body = {0};
    worker->report.error_code = worker->error.code;
    worker->report.fault_code = worker->fault.code;
    buffer_append(&body, &worker->report, sizeof worker->report);
    field_put(&body, text_of(worker->error.code ? worker->error.message : ""));
    field_put(&body, text_of(worker->fault.code ? worker->fault.message : ""));
    field_put(&body, buffer_text(&worker->census));
    field_put(&body, buffer_text(&worker->index));
    field_put(&body, buffer_text(&worker->log));
    field_put(&body, buffer_text(&worker->counters));
    if (body.failed || worker->census.failed || worker->index.failed || worker->log.failed ||
        worker->counters.failed)
        return error_no_memory(err);
    return message_send(STDIN_FILENO, MESSAGE_REPORT, stamp(worker), buffer_text(&body), err);
}

static int perform(struct worker *worker, enum task_kind kind, struct error *err)
{
    if (kind == TASK_CUT_RECORDS)
        return task_cut_records(field_take(&worker->spec), err);
    if (kind == TASK_CUT_LINES)
        return task_cut_lines(worker->share, err);
    if (!(worker->engine.pool = pool_start(1, err)))
        return error_status(err);
    int status =
        kind == TASK_QUERY ? task_query(worker, err) : task_command(worker, kind == TASK_MAP, err);
    return status < 0 ? status : send_report(worker, err);
}

int spark_task_run(const char *build, const char *scratch, const struct catalog *catalog,
                   struct text *site, struct error *err)
{
    if (strcmp(build, SIFTFS_BUILD) != 0)
        return error_set(
            err, EINVAL,
            "version mismatch: the job runs under siftfs %s, but the worker has %s; install "
            "the same there, or unset spark.siftfs.program to have it shipped",
            build, SIFTFS_BUILD);
    SCOPED_MESSAGE first = {0};
    SCOPED_MESSAGE second = {0};
    if (message_receive(STDIN_FILENO, &first, err) < 0 ||
        message_receive(STDIN_FILENO, &second, err) < 0)
        return error_status(err);
    struct worker worker = {.spec = first.body.data, .share = buffer_text(&second.body)};
    struct task_settings settings;
    field_take_struct(&worker.spec, &settings, sizeof settings);
    worker.precautions = settings.precautions;
    *site = field_take(&worker.spec);
    worker.engine = (struct engine){.catalog = catalog,
                                    .cache_folder = scratch,
                                    .threads = 1,
                                    .task_bytes = settings.task_bytes,
                                    .block_bytes = settings.block_bytes,
                                    .held_limit = settings.held_limit};
    int status = perform(&worker, settings.kind, err);
    pool_stop(worker.engine.pool);
    buffer_free(&worker.census);
    buffer_free(&worker.index);
    buffer_free(&worker.log);
    buffer_free(&worker.counters);
    return status;
}
