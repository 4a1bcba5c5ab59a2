/* Runs a stage on Spark. This machine plans it, and stores the rows that come back. */
#include "engine/jobs/spark/runner.h"

#include "engine/exec/scan/scan.h"
#include "engine/jobs/spark/cluster.h"
#include "engine/jobs/spark/serialized_plan.h"
#include "engine/jobs/storage/rows_file.h"
#include "engine/jobs/streaming/streaming.h"
#include "engine/vectors/chunk.h"

struct spark_stage {
    struct restartable restarter;
    struct work *work;
    struct restartable *rows;
    struct rows_writer writer;
    struct engine planner; /* the work's engine, but with the cluster for its scans */
    struct request *request;
};

static int store_blocks(void *owner, struct text blocks, struct error *err)
{
    struct spark_stage *self = owner;
    self->work->progress->bytes_done += blocks.size;
    return rows_writer_append(&self->writer, blocks, err);
}

static int compute(struct spark_stage *self, struct cluster *cluster, struct relation *root,
                   struct text serialized_plan, struct error *err)
{
    struct work *work = self->work;
    bool has_commands = stage_is_streaming(work->stage);
    SCOPED_BUFFER remote_tasks = {0};
    if (cluster_query(cluster, &root->plan, serialized_plan,
                      has_commands ? YIELDS_LINES : YIELDS_ROWS, &remote_tasks, err) < 0 ||
        (has_commands && cluster_commands(cluster, root, &remote_tasks, err) < 0))
        return error_status(err);
    work_note(work, "fetching the rows from Spark");
    work->progress->bytes_done = 0;
    work->progress->bytes_total = remote_tasks_output_bytes(&remote_tasks);
    if (rows_writer_begin(
            &self->writer, &self->rows->output, has_commands ? PAIR_COLUMNS : root->plan.names,
            has_commands ? COUNT_OF(PAIR_COLUMNS) : root->plan.columns.count, err) < 0 ||
        cluster_fetch(cluster, &remote_tasks, store_blocks, self, err) < 0)
        return error_status(err);
    return rows_writer_finish(&self->writer, err);
}

/* Takes the place of the request's leaf. */
static int write_rows(struct context *context, struct request *request, struct output *output,
                      struct error *err)
{
    struct spark_stage *self = CONTAINER_OF(output, struct spark_stage, restarter.output);
    struct relation *root = &request->relation;
    SCOPED_BUFFER serialized_plan = {0};
    if (plan_prepare(&root->plan, goal_of(context, true), err) < 0 ||
        serialized_plan_write(self->work, request, &serialized_plan, err) < 0)
        return error_status(err);
    struct cluster cluster;
    int status = cluster_open(&cluster, self->work, context, err);
    if (status == 0)
        status = compute(self, &cluster, root, buffer_text(&serialized_plan), err);
    cluster_close(&cluster, err);
    return status;
}

/* Takes batches of rows that have one column. */
static int add_labels(void *out, struct text batches, struct error *err)
{
    SCOPED_ARENA arena = {0};
    for (const char *batch = batches.data; batch < batches.data + batches.size;
         batch += rows_batch_size(batch)) {
        uint32_t count = rows_block_rows(batch);
        const struct vector *labels =
            chunk_decode(&(const char *){batch + ROWS_BLOCK_HEADER_BYTES + sizeof(uint32_t)},
                         batch + rows_block_size(batch), count, &arena);
        if (!labels)
            return error_set(err, EIO, "the names for pivot: were damaged on their way from Spark");
        for (uint32_t row = 0; row < count; row++)
            value_append(out, vector_cell(labels, row));
    }
    return arena.failed ? error_no_memory(err) : buffer_check(out, err);
}

static int find_labels(struct context *context, struct request *request, struct buffer *out,
                       struct error *err)
{
    struct spark_stage *self = CONTAINER_OF(context->engine, struct spark_stage, planner);
    SCOPED_BUFFER serialized_plan = {0};
    SCOPED_BUFFER remote_tasks = {0};
    if (serialized_plan_write(self->work, request, &serialized_plan, err) < 0)
        return error_status(err);
    struct cluster cluster;
    if (cluster_open(&cluster, self->work, context, err) == 0 &&
        cluster_query(&cluster, &request->relation.plan, buffer_text(&serialized_plan), YIELDS_ROWS,
                      &remote_tasks, err) == 0)
        cluster_fetch(&cluster, &remote_tasks, add_labels, out, err);
    cluster_close(&cluster, err);
    return err->code ? error_status(err) : 0;
}

static int commit_findings(struct oper *discovery, const struct buffer *remote_tasks,
                           struct error *err)
{
    for (uint32_t i = 0; i < remote_task_count(remote_tasks); i++) {
        const struct remote_task *remote_task = &REMOTE_TASKS(remote_tasks)[i];
        struct task task = {
            .first_part = remote_task->share.first_part,
            .bytes = {.data = (char *)remote_task->index, .size = remote_task->index_bytes}};
        if (discovery->ops->commit(discovery, &task, err) < 0)
            return error_status(err);
    }
    return 0;
}

static bool is_worth_a_cluster(const struct scanner *scanner)
{
    return scanner->fresh_bytes > scanner->context->engine->task_bytes;
}

/* The only scans that planning makes are surveys, for the columns' names or their markers. */
static int survey(struct pipeline *pipeline, struct scanner *scanner, struct error *err)
{
    struct spark_stage *self = CONTAINER_OF(pipeline->context->engine, struct spark_stage, planner);
    if (!is_worth_a_cluster(scanner))
        return pipeline_run(pipeline, err);
    SCOPED_BUFFER serialized_plan = {0};
    SCOPED_BUFFER remote_tasks = {0};
    if (serialized_plan_write(self->work, self->request, &serialized_plan, err) < 0)
        return error_status(err);
    struct cluster cluster;
    if (cluster_open(&cluster, self->work, pipeline->context, err) == 0 &&
        cluster_survey(&cluster, &self->request->relation, scanner->table,
                       buffer_text(&serialized_plan), pipeline->skips_bad, &remote_tasks, err) == 0)
        commit_findings(pipeline->first, &remote_tasks, err);
    cluster_close(&cluster, err);
    return err->code ? error_status(err) : 0;
}

static struct engine planner_of(const struct engine *engine)
{
    return (struct engine){.catalog = engine->catalog,
                           .cache_folder = engine->cache_folder,
                           .threads = engine->threads,
                           .task_bytes = engine->task_bytes,
                           .block_bytes = engine->block_bytes,
                           .held_limit = engine->held_limit,
                           .pool = engine->pool,
                           .disk_cache = engine->disk_cache,
                           .probe = engine->probe,
                           .scan = survey};
}

static int survey_if_small(struct pipeline *pipeline, struct scanner *scanner, struct error *err)
{
    return is_worth_a_cluster(scanner)
               ? error_set(err, ENOTSUP, "its columns are left for Spark to find")
               : pipeline_run(pipeline, err);
}

struct engine spark_checking_engine(const struct engine *engine)
{
    struct engine checking = planner_of(engine);
    checking.scan = survey_if_small;
    return checking;
}

static bool restart(struct restartable *restarter)
{
    struct restartable *rows = ((struct spark_stage *)restarter)->rows;
    return rows->restart(rows);
}

static int attempt(void *argument, struct error *err)
{
    struct spark_stage *self = argument;
    struct work *work = self->work;
    SCOPED_REQUEST request = {.write = write_rows, .find_labels = find_labels};
    work_note(work, "planning");
    if (!restart(&self->restarter))
        return error_from_errno(err, "write", "the stage's rows");
    if (work_open(work, &request, work->stage->values[KEY_QUERY], (struct leaf){.sink = &rows_sink},
                  err) < 0)
        return error_status(err);
    request.engine = &self->planner;
    self->request = &request;
    if (request_run(&request, work->progress, &self->restarter, err) < 0)
        return error_status(err);
    work->is_unsteady |= !request.reusable;
    return 0;
}

/* With commands, `retries` and `timeout` are for each of their tasks. */
static int run(struct work *work, struct restartable *rows, struct error *err)
{
    struct spark_stage self = {.restarter.restart = restart,
                               .work = work,
                               .rows = rows,
                               .planner = planner_of(work->engine)};
    int status = stage_is_streaming(work->stage)
                     ? attempt(&self, err)
                     : work_retry_timed(work, "the query", attempt, &self, err);
    rows_writer_free(&self.writer);
    return status;
}

const struct runner spark_runner = {run};
