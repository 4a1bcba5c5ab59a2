/* Runs a stage on Spark. This machine plans it, and stores the rows that come back. */
#include "engine/jobs/rows_file.h"
#include "engine/jobs/streaming.h"
#include "engine/spark/brief.h"
#include "engine/spark/cluster.h"

struct spark_stage {
    struct restartable restarter;
    struct work *work;
    struct restartable *rows;
    struct rows_writer writer;
};

static int store_blocks(void *owner, struct text blocks, struct error *err)
{
    struct spark_stage *self = owner;
    self->work->progress->bytes_done += blocks.size;
    return rows_writer_append(&self->writer, blocks, err);
}

static int compute(struct spark_stage *self, struct cluster *cluster, struct relation *root,
                   struct text brief, struct error *err)
{
    struct work *work = self->work;
    bool has_commands = stage_has_commands(work->stage);
    SCOPED_BUFFER errands = {0};
    if (cluster_query(cluster, root, brief, has_commands ? TO_LINES : TO_ROWS, &errands, err) < 0 ||
        (has_commands && cluster_commands(cluster, root, &errands, err) < 0))
        return error_status(err);
    work_note(work, "fetching the rows from Spark");
    work->progress->bytes_done = 0;
    work->progress->bytes_total = errands_output_bytes(&errands);
    if (rows_writer_begin(
            &self->writer, &self->rows->output, has_commands ? PAIR_COLUMNS : root->plan.names,
            has_commands ? COUNT_OF(PAIR_COLUMNS) : root->plan.columns.count, err) < 0 ||
        cluster_fetch(cluster, &errands, store_blocks, self, err) < 0)
        return error_status(err);
    return rows_writer_finish(&self->writer, err);
}

/* Takes the place of the request's leaf. */
static int write_rows(struct context *context, struct request *request, struct output *output,
                      struct error *err)
{
    struct spark_stage *self = CONTAINER_OF(output, struct spark_stage, restarter.output);
    struct relation *root = &request->relation;
    SCOPED_BUFFER brief = {0};
    if (plan_trim(&root->plan, &root->plan.columns, err) < 0 ||
        brief_write(self->work, root, &brief, err) < 0)
        return error_status(err);
    struct cluster cluster;
    int status = cluster_open(&cluster, self->work, context, err);
    if (status == 0)
        status = compute(self, &cluster, root, buffer_text(&brief), err);
    cluster_close(&cluster);
    return status;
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
    SCOPED_REQUEST request = {.write = write_rows};
    work_note(work, "planning");
    if (!restart(&self->restarter))
        return error_from_errno(err, "write", "the stage's rows");
    if (work_open(work, &request, work->stage->values[KEY_QUERY], (struct leaf){.sink = &rows_sink},
                  err) < 0 ||
        request_run(&request, work->progress, &self->restarter, err) < 0)
        return error_status(err);
    work->is_unsteady |= !request.reusable;
    return 0;
}

/* With commands, `retries` and `timeout` are for each of their tasks. */
static int run(struct work *work, struct restartable *rows, struct error *err)
{
    struct spark_stage self = {.restarter.restart = restart, .work = work, .rows = rows};
    int status = stage_has_commands(work->stage)
                     ? attempt(&self, err)
                     : work_retry_timed(work, "the query", attempt, &self, err);
    rows_writer_free(&self.writer);
    return status;
}

const struct runner spark_runner = {"spark", run};
