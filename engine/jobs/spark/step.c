/* One step of a query: its tasks are run, confirmed in order, and redone if they guessed wrong. */
#include "engine/exec/core/locate.h"
#include "engine/exec/operators/operators.h"
#include "engine/exec/scan/scan.h"
#include "engine/jobs/spark/cluster.h"

/* The most that a task reads, in times task_bytes; and how fast a head: asks for more tasks. */
enum { MOST_READ = 64, WAVE_GROWTH = 4 };

struct confirmer {
    struct cluster *cluster;
    const struct assignment *assignment;
    struct remote_task *remote_tasks;
    struct oper *heads[LIMIT_STEPS];
    uint32_t head_count;
    struct buffer census;
    struct task task; /* stands for each remote task in turn before the heads */
};

static void add_remote_task(struct buffer *remote_tasks, struct remote_task remote_task)
{
    remote_task.share.number = remote_task_count(remote_tasks);
    buffer_append(remote_tasks, &remote_task, sizeof remote_task);
}

static void split_file(const struct table_file *file, uint32_t place, uint64_t target,
                       struct buffer *remote_tasks)
{
    uint64_t size = file->input->identity.size, count = (size + target - 1) / target;
    uint64_t first = MIN(file->data_offset, size), length = (size - first) / count + 1;
    for (uint64_t begin = file->data_offset, end = 0; end != UINT64_MAX; begin = end) {
        end = begin + length < size ? begin + length : UINT64_MAX;
        bool is_first = begin == file->data_offset;
        add_remote_task(remote_tasks,
                        (struct remote_task){.share = {.first_part = place,
                                                       .split = {begin, end, .exact = is_first}},
                                             .weight = MIN(end, size) - (is_first ? 0 : begin)});
    }
}

/* A file that must be decoded from its start is one task's. */
static int share_files(const struct cluster *cluster, const struct table *table,
                       const struct plan_node *scan, struct buffer *remote_tasks, struct error *err)
{
    struct scanner scanner;
    scanner_init(&scanner, cluster->context, table, scan);
    uint64_t total = 0, gathered = 0;
    for (const struct table_file *file = table->files; file < table->files + table->count; file++)
        total += scanner_reads(&scanner, file) ? scanner_weigh(&scanner, file) : 0;
    uint64_t target =
        cluster_task_bytes(cluster, total, MOST_READ * cluster->work->engine->task_bytes);
    for (uint32_t place = 0; place < table->count && !remote_tasks->failed; place++) {
        const struct table_file *file = &table->files[place];
        if (!scanner_reads(&scanner, file))
            continue;
        if (file->column_map->splittable && !input_file_is_decoded(file->input) &&
            file->input->identity.size > target) {
            split_file(file, place, target, remote_tasks);
            gathered = 0;
            continue;
        }
        uint64_t weight = scanner_weigh(&scanner, file);
        if (!gathered || gathered + weight / 2 > target) {
            add_remote_task(remote_tasks, (struct remote_task){.share.first_part = place});
            gathered = 0;
        }
        if (remote_tasks->failed)
            break;
        struct remote_task *last = &REMOTE_TASKS(remote_tasks)[remote_task_count(remote_tasks) - 1];
        last->share.part_count = place + 1 - last->share.first_part;
        last->weight += file->input->identity.size;
        gathered += weight;
    }
    scanner_free(&scanner);
    return buffer_check(remote_tasks, err);
}

static void enlist(struct confirmer *confirmer, struct remote_task *remote_task,
                   struct buffer *tasks)
{
    for (uint32_t place = 0; place < confirmer->head_count; place++) {
        confirmer->heads[place]->ops->prepare(confirmer->heads[place], &confirmer->task);
        remote_task->share.allowed[place] = confirmer->task.quotas[place].allowed;
    }
    buffer_append(tasks, &remote_task, sizeof(struct remote_task *));
}

/* Whether the remote task began where the one before it stopped. */
static bool fits(const struct confirmer *confirmer, const struct remote_task *remote_task)
{
    const struct share *share = &remote_task->share;
    if (!confirmer->assignment->reads_files || share->part_count || !share->number ||
        remote_task[-1].share.first_part != share->first_part)
        return true;
    return (share->split.exact ? share->split.begin : remote_task->report.started_at) ==
           remote_task[-1].report.stopped_at;
}

static bool holds(struct confirmer *confirmer, const struct remote_task *remote_task)
{
    struct task *task = &confirmer->task;
    bool held = fits(confirmer, remote_task);
    task->fault.code = remote_task->report.fault_code;
    for (uint32_t place = 0; place < confirmer->head_count && held; place++) {
        task->quotas[place] =
            (struct quota){remote_task->share.allowed[place], remote_task->report.used[place]};
        held = confirmer->heads[place]->ops->confirm(confirmer->heads[place], task);
    }
    return held;
}

static bool read_to_its_end(const struct remote_task *remote_task)
{
    const struct report *report = &remote_task->report;
    return !report->error_code && !report->fault_code && report->started_at != OFFSET_UNKNOWN &&
           report->stopped_at >= remote_task->share.split.end;
}

/* Redoes the remote task, and with it the later ones that do not seem to fit either. */
static int redo(struct confirmer *confirmer, uint32_t first, uint32_t end, struct error *err)
{
    SCOPED_BUFFER tasks = {0};
    for (uint32_t place = first; place < end; place++) {
        struct remote_task *remote_task = &confirmer->remote_tasks[place];
        bool is_misplaced = !fits(confirmer, remote_task);
        if (place > first && (!is_misplaced || !read_to_its_end(remote_task - 1)))
            continue;
        if (is_misplaced)
            remote_task->share.split = (struct split){remote_task[-1].report.stopped_at,
                                                      remote_task->share.split.end, .exact = true};
        enlist(confirmer, remote_task, &tasks);
        confirmer->cluster->work->engine->stats.tasks_redone++;
    }
    return cluster_run(confirmer->cluster, confirmer->assignment, &tasks, err);
}

static int commit(struct confirmer *confirmer, const struct remote_task *remote_task,
                  struct error *err)
{
    struct context *context = confirmer->cluster->context;
    struct error fault = {0};
    if (remote_task->report.error_code)
        return error_set(err, remote_task->report.error_code, "%s", remote_task->error);
    if (confirmer->task.fault.code) {
        error_record(&fault, confirmer->task.fault.code, "%s", remote_task->fault);
        return locate_fault(context, remote_task->report.fault_origin, &fault, err);
    }
    census_merge(&confirmer->census, remote_task->census);
    context->provisional |= remote_task->report.provisional;
    int status = 0;
    for (uint32_t place = 0; place < confirmer->head_count; place++)
        status |=
            confirmer->heads[place]->ops->commit(confirmer->heads[place], &confirmer->task, err);
    return status;
}

/* Returns how many remote tasks stand. A head: may need few, so then they run in growing waves. */
static int64_t run_waves(struct confirmer *confirmer, uint32_t count, struct error *err)
{
    uint64_t wave = confirmer->head_count ? confirmer->cluster->slots : count;
    for (uint32_t next = 0; next < count; wave *= WAVE_GROWTH) {
        SCOPED_BUFFER tasks = {0};
        uint32_t end = (uint32_t)MIN(next + wave, count);
        for (uint32_t place = next; place < end; place++)
            enlist(confirmer, &confirmer->remote_tasks[place], &tasks);
        if (cluster_run(confirmer->cluster, confirmer->assignment, &tasks, err) < 0)
            return error_status(err);
        for (; next < end; next++) {
            while (!holds(confirmer, &confirmer->remote_tasks[next]))
                if (redo(confirmer, next, end, err) < 0)
                    return error_status(err);
            int status = commit(confirmer, &confirmer->remote_tasks[next], err);
            if (status)
                return status < 0 ? (int64_t)status : next + 1;
        }
    }
    return count;
}

/* A worker cannot tell one file from another of the same size and time, but this machine can. */
static int verify_files(const struct table *table, struct error *err)
{
    for (const struct table_file *file = table->files; file < table->files + table->count; file++)
        if (file->verdict == FILE_READ && input_file_verify_path(file->input, err) < 0)
            return error_status(err);
    return 0;
}

static void add_heads(struct confirmer *confirmer, const struct plan *plan, struct route route,
                      struct error *err)
{
    SCOPED_BUFFER nodes = {0};
    route_list_nodes(plan, route, &nodes);
    for (size_t i = 0;
         i < BUFFER_COUNT(&nodes, struct plan_node *) && buffer_check(&nodes, err) == 0; i++) {
        const struct plan_node *node = BUFFER_ITEMS(&nodes, struct plan_node *)[i];
        if (node->kind != PLAN_HEAD)
            continue;
        struct oper *head = confirmer->heads[confirmer->head_count] =
            head_new(node, confirmer->head_count);
        confirmer->head_count += head != NULL;
        nodes.failed = !head;
    }
    buffer_check(&nodes, err);
}

int cluster_step(struct cluster *cluster, const struct assignment *assignment,
                 const struct table *table, const struct plan *plan, struct route route,
                 struct buffer *remote_tasks, struct error *err)
{
    struct progress *progress = cluster->work->progress;
    if (table && share_files(cluster, table, plan ? plan_node(plan, route.source) : NULL,
                             remote_tasks, err) < 0)
        return error_status(err);
    progress->bytes_done = progress->bytes_total = 0;
    for (uint32_t i = 0; i < remote_task_count(remote_tasks); i++)
        progress->bytes_total += REMOTE_TASKS(remote_tasks)[i].weight;
    struct confirmer confirmer = {
        .cluster = cluster, .assignment = assignment, .remote_tasks = REMOTE_TASKS(remote_tasks)};
    if (plan)
        add_heads(&confirmer, plan, route, err);
    int64_t standing =
        err->code ? error_status(err) : run_waves(&confirmer, remote_task_count(remote_tasks), err);
    for (uint32_t place = 0; place < confirmer.head_count; place++)
        confirmer.heads[place]->ops->release(confirmer.heads[place]);
    if (standing >= 0 && census_validate(&confirmer.census, plan, err) < 0)
        standing = error_status(err);
    buffer_free(&confirmer.census);
    if (standing < 0)
        return error_status(err);
    remote_tasks->size = (size_t)standing * sizeof(struct remote_task);
    return table ? verify_files(table, err) : 0;
}
