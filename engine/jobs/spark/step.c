/* One step of a query: its tasks are run, confirmed in order, and redone if they guessed wrong. */
#include "engine/exec/operators/operators.h"
#include "engine/exec/scan/locate.h"
#include "engine/exec/scan/scan.h"
#include "engine/jobs/spark/cluster.h"

/* The most that a task reads, in times task_bytes; and how fast a head: asks for more tasks. */
enum { MOST_READ = 64, WAVE_GROWTH = 4 };

struct tally {
    struct cluster *cluster;
    const struct assignment *assignment;
    struct errand *errands;
    struct oper *heads[LIMIT_STEPS];
    uint32_t head_count;
    struct task task; /* stands for each errand in turn before the heads */
};

static void add_errand(struct buffer *errands, struct errand errand)
{
    errand.share.number = errand_count(errands);
    buffer_append(errands, &errand, sizeof errand);
}

static void split_file(const struct table_file *file, uint32_t place, uint64_t target,
                       struct buffer *errands)
{
    uint64_t size = file->input->identity.size, count = (size + target - 1) / target;
    uint64_t first = MIN(file->data_offset, size), length = (size - first) / count + 1;
    for (uint64_t begin = file->data_offset, end = 0; end != UINT64_MAX; begin = end) {
        end = begin + length < size ? begin + length : UINT64_MAX;
        bool is_first = begin == file->data_offset;
        add_errand(errands, (struct errand){.share = {.first_part = place,
                                                      .split = {begin, end, .exact = is_first}},
                                            .weight = MIN(end, size) - (is_first ? 0 : begin)});
    }
}

/* A file that must be decoded from its start is one task's. */
static int share_files(const struct cluster *cluster, const struct table *table,
                       const struct plan *plan, struct buffer *errands, struct error *err)
{
    struct scanner scanner;
    scanner_init(&scanner, cluster->context, table, plan);
    uint64_t total = 0, gathered = 0;
    for (const struct table_file *file = table->files; file < table->files + table->count; file++)
        total += scanner_reads(&scanner, file) ? scanner_weigh(&scanner, file) : 0;
    uint64_t target =
        cluster_task_bytes(cluster, total, MOST_READ * cluster->work->engine->task_bytes);
    for (uint32_t place = 0; place < table->count && !errands->failed; place++) {
        const struct table_file *file = &table->files[place];
        if (!scanner_reads(&scanner, file))
            continue;
        if (file->layout->shape.splittable && !input_file_is_decoded(file->input) &&
            file->input->identity.size > target) {
            split_file(file, place, target, errands);
            gathered = 0;
            continue;
        }
        uint64_t weight = scanner_weigh(&scanner, file);
        if (!gathered || gathered + weight / 2 > target) {
            add_errand(errands, (struct errand){.share.first_part = place});
            gathered = 0;
        }
        if (errands->failed)
            break;
        struct errand *last = &ERRANDS(errands)[errand_count(errands) - 1];
        last->share.part_count = place + 1 - last->share.first_part;
        last->weight += file->input->identity.size;
        gathered += weight;
    }
    scanner_free(&scanner);
    return buffer_check(errands, err);
}

static void enlist(struct tally *tally, struct errand *errand, struct buffer *tasks)
{
    for (uint32_t place = 0; place < tally->head_count; place++) {
        tally->heads[place]->ops->prepare(tally->heads[place], &tally->task);
        errand->share.allowed[place] = tally->task.quotas[place].allowed;
    }
    buffer_append(tasks, &errand, sizeof(struct errand *));
}

/* Whether the errand began where the one before it stopped. */
static bool fits(const struct tally *tally, const struct errand *errand)
{
    const struct share *share = &errand->share;
    if (!tally->assignment->reads_files || share->part_count || !share->number ||
        errand[-1].share.first_part != share->first_part)
        return true;
    return (share->split.exact ? share->split.begin : errand->report.started_at) ==
           errand[-1].report.stopped_at;
}

static bool holds(struct tally *tally, const struct errand *errand)
{
    struct task *task = &tally->task;
    bool held = fits(tally, errand);
    task->fault.code = errand->report.fault_code;
    for (uint32_t place = 0; place < tally->head_count && held; place++) {
        task->quotas[place] =
            (struct quota){errand->share.allowed[place], errand->report.used[place]};
        held = tally->heads[place]->ops->confirm(tally->heads[place], task);
    }
    return held;
}

static bool read_to_its_end(const struct errand *errand)
{
    const struct report *report = &errand->report;
    return !report->error_code && !report->fault_code && report->started_at != OFFSET_UNKNOWN &&
           report->stopped_at >= errand->share.split.end;
}

/* Redoes the errand, and with it the later ones that do not seem to fit either. */
static int redo(struct tally *tally, uint32_t first, uint32_t end, struct error *err)
{
    SCOPED_BUFFER tasks = {0};
    for (uint32_t place = first; place < end; place++) {
        struct errand *errand = &tally->errands[place];
        bool is_misplaced = !fits(tally, errand);
        if (place > first && (!is_misplaced || !read_to_its_end(errand - 1)))
            continue;
        if (is_misplaced)
            errand->share.split = (struct split){errand[-1].report.stopped_at,
                                                 errand->share.split.end, .exact = true};
        enlist(tally, errand, &tasks);
        tally->cluster->work->engine->stats.tasks_redone++;
    }
    return cluster_run(tally->cluster, tally->assignment, &tasks, err);
}

static int commit(struct tally *tally, const struct errand *errand, struct error *err)
{
    struct context *context = tally->cluster->context;
    struct error fault = {0};
    if (errand->report.error_code)
        return error_set(err, errand->report.error_code, "%s", errand->error);
    if (tally->task.fault.code) {
        error_record(&fault, tally->task.fault.code, "%s", errand->fault);
        return locate_fault(context, errand->report.fault_origin, &fault, err);
    }
    context->provisional |= errand->report.provisional;
    int status = 0;
    for (uint32_t place = 0; place < tally->head_count; place++)
        status |= tally->heads[place]->ops->commit(tally->heads[place], &tally->task, err);
    return status;
}

/* Returns how many errands stand. A head: may need few, so then they run in growing waves. */
static int64_t run_waves(struct tally *tally, uint32_t count, struct error *err)
{
    uint64_t wave = tally->head_count ? tally->cluster->slots : count;
    for (uint32_t next = 0; next < count; wave *= WAVE_GROWTH) {
        SCOPED_BUFFER tasks = {0};
        uint32_t end = (uint32_t)MIN(next + wave, count);
        for (uint32_t place = next; place < end; place++)
            enlist(tally, &tally->errands[place], &tasks);
        if (cluster_run(tally->cluster, tally->assignment, &tasks, err) < 0)
            return error_status(err);
        for (; next < end; next++) {
            while (!holds(tally, &tally->errands[next]))
                if (redo(tally, next, end, err) < 0)
                    return error_status(err);
            int status = commit(tally, &tally->errands[next], err);
            if (status)
                return status < 0 ? (int64_t)status : next + 1;
        }
    }
    return count;
}

/* A worker cannot tell one file from another of the same size and time, but this machine can. */
static int verify_files(const struct table *table, struct error *err)
{
    for (const struct table_file *file = table->files; file < table->files + table->count; file++) {
        SCOPED_INPUT *input = NULL;
        if (file->verdict == FILE_READ &&
            (input_open(file->input, false, &input, err) < 0 || input_verify(input, err) < 0))
            return error_status(err);
    }
    return 0;
}

int cluster_step(struct cluster *cluster, const struct assignment *assignment,
                 const struct relation *relation, const struct route *route, struct buffer *errands,
                 struct error *err)
{
    struct progress *progress = cluster->work->progress;
    if (assignment->reads_files &&
        share_files(cluster, &relation->table, route_plan(route, relation), errands, err) < 0)
        return error_status(err);
    progress->bytes_done = progress->bytes_total = 0;
    for (uint32_t i = 0; i < errand_count(errands); i++)
        progress->bytes_total += ERRANDS(errands)[i].weight;
    struct tally tally = {
        .cluster = cluster, .assignment = assignment, .errands = ERRANDS(errands)};
    for (uint32_t number = route->first; number < route->end && !err->code; number++) {
        const struct stage *stage = plan_stage(&relation->plan, number);
        if (stage->kind != STAGE_HEAD)
            continue;
        if ((tally.heads[tally.head_count] = head_new(stage, tally.head_count)))
            tally.head_count++;
        else
            error_no_memory(err);
    }
    int64_t standing =
        err->code ? error_status(err) : run_waves(&tally, errand_count(errands), err);
    for (uint32_t place = 0; place < tally.head_count; place++)
        tally.heads[place]->ops->release(tally.heads[place]);
    if (standing < 0)
        return error_status(err);
    errands->size = (size_t)standing * sizeof(struct errand);
    return assignment->reads_files ? verify_files(&relation->table, err) : 0;
}
