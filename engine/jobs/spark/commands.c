/* map, combine and reduce on Spark. Each task gets the very lines that it would on one machine. */
#include "engine/jobs/spark/cluster.h"
#include "engine/jobs/spark/file_bundle.h"
#include "engine/jobs/streaming/line_encoder.h"
#include "engine/jobs/streaming/streaming.h"

/* Assigns lines to map tasks, knowing only their spans. */
struct partitioner {
    struct line_encoder line_encoder;
    struct buffer *mappers;
    uint32_t label;
    uint64_t assigned_bytes, task_end; /* among the lines that have that label */
};

static void add_mapper(struct partitioner *self)
{
    struct remote_task mapper = {.share.number = remote_task_count(self->mappers),
                                 .input_file =
                                     line_encoder_file_name(&self->line_encoder, self->label),
                                 .weight = 1};
    buffer_append(self->mappers, &mapper, sizeof mapper);
}

/* `offset` is where the span lies among its task's lines. */
static void partition_span(struct partitioner *self, struct line_span span, uint64_t offset,
                           struct buffer *cuts)
{
    if (span.label != self->label)
        self->assigned_bytes = self->task_end = 0;
    self->label = span.label;
    uint64_t begin = self->assigned_bytes;
    self->assigned_bytes += span.bytes;
    if (begin < self->task_end)
        buffer_append(cuts, &(struct cut){offset, remote_task_count(self->mappers) - 1},
                      sizeof(struct cut));
    while (self->task_end <= self->assigned_bytes - span.last_line_bytes) {
        uint32_t number = remote_task_count(self->mappers);
        add_mapper(self);
        buffer_append(cuts, &(struct cut){offset + MAX(self->task_end, begin) - begin, number},
                      sizeof(struct cut));
        self->task_end += map_task_bytes(number);
    }
}

static int shuffle_lines(struct cluster *cluster, const struct relation *root,
                         const struct buffer *remote_tasks, struct buffer *mappers,
                         struct error *err)
{
    struct partitioner partitioner = {.mappers = mappers};
    line_encoder_init(&partitioner.line_encoder, cluster->context, root);
    SCOPED_BUFFER all = {0};
    SCOPED_BUFFER cuts = {0};
    for (uint32_t i = 0; i < remote_task_count(remote_tasks); i++, cuts.size = 0) {
        const struct line_span *spans = REMOTE_TASKS(remote_tasks)[i].index;
        uint64_t offset = 0;
        for (size_t at = 0; at < REMOTE_TASKS(remote_tasks)[i].index_bytes / sizeof *spans;
             offset += spans[at++].bytes)
            partition_span(&partitioner, spans[at], offset, &cuts);
        field_put(&all, buffer_text(&cuts));
    }
    if (!mappers->size && cluster->work->stage->values[KEY_MAP])
        add_mapper(&partitioner);
    if (all.failed || cuts.failed || mappers->failed)
        return error_no_memory(err);
    return mappers->size ? cluster_shuffle_lines(cluster, remote_tasks, all.data,
                                                 remote_task_count(mappers), err)
                         : 0;
}

static int write_spec(const struct cluster *cluster, bool is_map, struct buffer *spec,
                      struct error *err)
{
    const struct stage_spec *stage = cluster->work->stage;
    cluster_begin_spec(cluster, is_map ? TASK_MAP : TASK_REDUCE, spec);
    field_put_string(spec, cluster->work->job);
    field_put_string(spec, stage->name);
    for (int key = 0; key < KEY_COUNT; key++)
        field_put_string(spec, stage->values[key]);
    field_put(spec, stage->parameters);
    buffer_append_varint(spec, stage->reducers);
    buffer_append_varint(spec, stage->retries);
    buffer_append_varint(spec, (uint64_t)stage->timeout_nanos);
    return file_bundle_pack(cluster->work->files, spec, err);
}

static int run_all(struct cluster *cluster, bool is_map, struct buffer *remote_tasks,
                   struct error *err)
{
    struct work *work = cluster->work;
    struct assignment assignment = {.doing = is_map ? "mapping" : "reducing",
                                    .command = is_map ? "map" : "reduce",
                                    .is_fetched = !is_map || !work->stage->reducers};
    SCOPED_BUFFER tasks = {0};
    for (uint32_t i = 0; i < remote_task_count(remote_tasks); i++)
        buffer_append(&tasks, &(struct remote_task *){&REMOTE_TASKS(remote_tasks)[i]},
                      sizeof(struct remote_task *));
    work->progress->bytes_done = 0;
    work->progress->bytes_total = remote_task_count(remote_tasks);
    int status = write_spec(cluster, is_map, &assignment.spec, err);
    if (status == 0)
        status = cluster_run(cluster, &assignment, &tasks, err);
    buffer_free(&assignment.spec);
    return status;
}

int cluster_commands(struct cluster *cluster, const struct relation *root,
                     struct buffer *remote_tasks, struct error *err)
{
    unsigned reducers = cluster->work->stage->reducers;
    SCOPED_BUFFER lines = *remote_tasks;
    *remote_tasks = (struct buffer){0};
    if (shuffle_lines(cluster, root, &lines, remote_tasks, err) < 0 ||
        run_all(cluster, true, remote_tasks, err) < 0)
        return error_status(err);
    if (!reducers)
        return 0;
    SCOPED_BUFFER bounds = {0};
    for (uint32_t partition = 1; partition < reducers; partition++) {
        struct boundary_key bound = pair_partition_boundary_key(partition);
        buffer_append(&bounds, &bound, sizeof bound);
    }
    if (buffer_check(&bounds, err) < 0 ||
        cluster_shuffle_records(cluster, remote_tasks, buffer_text(&bounds), err) < 0)
        return error_status(err);
    remote_tasks->size = 0;
    return remote_tasks_add(remote_tasks, reducers, err) < 0
               ? error_status(err)
               : run_all(cluster, false, remote_tasks, err);
}
