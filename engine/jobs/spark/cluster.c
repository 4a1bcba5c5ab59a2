#include "engine/jobs/spark/cluster.h"

#include "engine/base/alloc_guard.h"
#include "engine/base/files.h"
#include "engine/jobs/spark/session.h"

/* What a task may hold in memory, and how many times task_bytes may come back with the reports. */
enum { MOST_HELD_BYTES = 256 << 20, FETCHED_UNASKED = 32 };

uint64_t remote_tasks_output_bytes(const struct buffer *remote_tasks)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < remote_task_count(remote_tasks); i++)
        bytes += REMOTE_TASKS(remote_tasks)[i].report.output_bytes;
    return bytes;
}

int remote_tasks_add(struct buffer *remote_tasks, uint32_t count, struct error *err)
{
    for (uint32_t number = 0; number < count; number++)
        buffer_append(remote_tasks, &(struct remote_task){.share.number = number, .weight = 1},
                      sizeof(struct remote_task));
    return buffer_check(remote_tasks, err);
}

/* Returns 1 with the next part of the driver's answer, or 0 at its end. */
static int receive(struct cluster *cluster, struct message *message, struct error *err)
{
    if (message_receive(cluster->socket, message, err) < 0)
        return error_status(err);
    if (message->kind == MESSAGE_FAILURE)
        return error_set(err, EIO, "%.*s", (int)message->body.size, message->body.data);
    if (message->kind == MESSAGE_END)
        cluster->slots = MAX(message->label, 1);
    return message->kind != MESSAGE_END;
}

static int await_end(struct cluster *cluster, struct error *err)
{
    SCOPED_MESSAGE message = {0};
    return receive(cluster, &message, err);
}

int cluster_open(struct cluster *cluster, struct work *work, struct context *context,
                 struct error *err)
{
    *cluster = (struct cluster){.work = work, .context = context};
    cluster->socket = spark_connect(work, &cluster->session, err);
    return cluster->socket < 0 ? error_status(err) : await_end(cluster, err);
}

void cluster_close(struct cluster *cluster, const struct error *outcome)
{
    if (outcome->code == EPIPE && cluster->session)
        spark_copy_log_end(cluster->session, cluster->work);
    fd_drop(&cluster->socket);
    arena_free(&cluster->arena);
}

void cluster_begin_spec(const struct cluster *cluster, enum task_kind kind, struct buffer *spec)
{
    const struct engine *engine = cluster->work->engine;
    struct task_settings settings = {kind, engine->task_bytes, engine->block_bytes,
                                     MIN(engine->held_limit, MOST_HELD_BYTES),
                                     cluster->context->precautions};
    buffer_append(spec, &settings, sizeof settings);
    field_put(spec, cluster->work->site);
}

uint64_t cluster_task_bytes(const struct cluster *cluster, uint64_t total, uint64_t most)
{
    uint64_t rounds = total / (most * cluster->slots) + 1;
    return MAX(total / (rounds * cluster->slots) + 1, cluster_small_bytes(cluster));
}

static int send_buffer(const struct cluster *cluster, enum message_kind kind, uint32_t label,
                       const struct buffer *body, struct error *err)
{
    return body->failed ? error_no_memory(err)
                        : message_send(cluster->socket, kind, label, buffer_text(body), err);
}

static int send_request(const struct cluster *cluster, enum message_kind kind, uint32_t label,
                        struct error *err)
{
    return message_send(cluster->socket, kind, label, (struct text){0}, err);
}

static void replay_log(struct work *work, const char *task, struct text log)
{
    for (const char *from = log.data; from < log.data + log.size;) {
        enum log_kind kind = (enum log_kind)varint_take(&from);
        struct text line = field_take(&from);
        if (kind == LOG_STATUS)
            work_status(work, line);
        else if (kind == LOG_STDERR)
            work_log_stderr(work, task, line);
        else
            work_log(work, "%s", line.data);
    }
}

static int take_report(struct cluster *cluster, const struct assignment *assignment,
                       struct remote_task *remote_task, const char *from, struct error *err)
{
    struct work *work = cluster->work;
    work->progress->rows_read -= remote_task->report.rows_read;
    field_take_struct(&from, &remote_task->report, sizeof remote_task->report);
    work->progress->rows_read += remote_task->report.rows_read;
    work->progress->bytes_done += remote_task->weight;
    remote_task->weight = 0;
    remote_task->error = arena_copy(&cluster->arena, field_take(&from));
    remote_task->fault = arena_copy(&cluster->arena, field_take(&from));
    struct text census = field_take(&from), index = field_take(&from);
    remote_task->census = (struct text){arena_copy(&cluster->arena, census), census.size};
    remote_task->index = arena_copy(&cluster->arena, index);
    remote_task->index_bytes = index.size;
    if (cluster->arena.failed)
        return error_no_memory(err);
    if (!assignment->command)
        return 0;
    replay_log(work, path_of("%s %u", assignment->command, remote_task->share.number).text,
               field_take(&from));
    if (remote_task->report.error_code)
        return error_set(err, remote_task->report.error_code, "%s", remote_task->error);
    json_auto_t *counters =
        alloc_guard_load_json(text_of(field_take(&from).data), JSON_ALLOW_NUL, NULL);
    if (!counters)
        return error_no_memory(err);
    work_count(work, counters, 1);
    return 0;
}

static int send_tasks(struct cluster *cluster, const struct assignment *assignment,
                      struct remote_task *const *tasks, size_t count, struct error *err)
{
    SCOPED_BUFFER body = {0};
    if (send_buffer(cluster, MESSAGE_SPEC, 0, &assignment->spec, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < count; i++) {
        tasks[i]->id = cluster->next_id++;
        body.size = 0;
        buffer_append(&body, &tasks[i]->share, sizeof(struct share));
        field_put_string(&body, tasks[i]->input_file);
        if (send_buffer(cluster, MESSAGE_SHARE, tasks[i]->share.number, &body, err) < 0)
            return error_status(err);
    }
    uint64_t unasked = assignment->is_fetched
                           ? FETCHED_UNASKED * MIN(cluster->work->engine->task_bytes, 4 * MIB)
                           : cluster_small_bytes(cluster);
    return send_request(cluster, assignment->reads_files ? MESSAGE_SCAN : MESSAGE_REDUCE,
                        (uint32_t)unasked, err);
}

int cluster_run(struct cluster *cluster, const struct assignment *assignment,
                const struct buffer *tasks, struct error *err)
{
    struct remote_task *const *each = BUFFER_ITEMS(tasks, struct remote_task *);
    size_t count = BUFFER_COUNT(tasks, struct remote_task *);
    if (tasks->failed || !count)
        return buffer_check(tasks, err);
    if (send_tasks(cluster, assignment, each, count, err) < 0)
        return error_status(err);
    SCOPED_MESSAGE report = {0};
    for (size_t done = 0;; done++) {
        work_note(cluster->work, "%s on Spark: %zu of %zu tasks done", assignment->doing, done,
                  count);
        int status = receive(cluster, &report, err);
        if (status == 0)
            work_log(cluster->work, "%s on Spark took %zu task%s", assignment->doing, count,
                     count == 1 ? "" : "s");
        if (status <= 0 ||
            take_report(cluster, assignment, each[report.label], report.body.data, err) < 0)
            return status ? error_status(err) : 0;
    }
}

static int name_outputs(const struct cluster *cluster, const struct buffer *remote_tasks,
                        const char *notes, struct error *err)
{
    for (uint32_t i = 0; i < remote_task_count(remote_tasks); i++) {
        const struct remote_task *remote_task = &REMOTE_TASKS(remote_tasks)[i];
        struct text note = notes ? field_take(&notes) : (struct text){0};
        if (remote_task->report.output_bytes &&
            message_send(cluster->socket, MESSAGE_SHARE, remote_task->id, note, err) < 0)
            return error_status(err);
    }
    return 0;
}

static int shuffle(struct cluster *cluster, const struct buffer *spec,
                   const struct buffer *remote_tasks, const char *notes, uint32_t partitions,
                   struct error *err)
{
    if (send_buffer(cluster, MESSAGE_SPEC, 0, spec, err) < 0 ||
        name_outputs(cluster, remote_tasks, notes, err) < 0 ||
        send_request(cluster, MESSAGE_SHUFFLE, partitions, err) < 0)
        return error_status(err);
    return await_end(cluster, err);
}

int cluster_shuffle_records(struct cluster *cluster, const struct buffer *remote_tasks,
                            struct text bounds, struct error *err)
{
    SCOPED_BUFFER spec = {0};
    cluster_begin_spec(cluster, TASK_CUT_RECORDS, &spec);
    field_put(&spec, bounds);
    return shuffle(cluster, &spec, remote_tasks, NULL,
                   (uint32_t)(bounds.size / sizeof(struct boundary_key)) + 1, err);
}

int cluster_shuffle_lines(struct cluster *cluster, const struct buffer *remote_tasks,
                          const char *cuts, uint32_t partitions, struct error *err)
{
    SCOPED_BUFFER spec = {0};
    cluster_begin_spec(cluster, TASK_CUT_LINES, &spec);
    return shuffle(cluster, &spec, remote_tasks, cuts, partitions, err);
}

int cluster_fetch(struct cluster *cluster, const struct buffer *remote_tasks, data_taker *take,
                  void *owner, struct error *err)
{
    if (name_outputs(cluster, remote_tasks, NULL, err) < 0 ||
        send_request(cluster, MESSAGE_FETCH, 0, err) < 0)
        return error_status(err);
    SCOPED_MESSAGE data = {0};
    int status;
    while ((status = receive(cluster, &data, err)) > 0)
        if (take(owner, buffer_text(&data.body), err) < 0)
            return error_status(err);
    return status;
}
