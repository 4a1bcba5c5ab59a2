/* Runs a stage on this machine. */
#include "engine/jobs/storage/rows_file.h"
#include "engine/jobs/streaming/streaming.h"

struct query_task {
    struct work *work;
    struct restartable *rows;
};

static int run_query(void *argument, struct error *err)
{
    const struct query_task *task = argument;
    if (!task->rows->restart(task->rows))
        return error_from_errno(err, "write", "the stage's rows");
    return work_query(task->work, task->work->stage->values[KEY_QUERY],
                      (struct leaf){.sink = &rows_sink}, task->rows, err);
}

static int run(struct work *work, struct restartable *rows, struct error *err)
{
    if (stage_is_streaming(work->stage))
        return streaming_run(work, rows, err);
    work_note(work, "querying");
    return work_retry_timed(work, "the query", run_query, &(struct query_task){work, rows}, err);
}

const struct runner local_runner = {run};
