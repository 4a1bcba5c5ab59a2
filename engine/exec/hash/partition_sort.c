/* Sorts a partition: by reference if it is in memory, and otherwise in runs that may spill. */
#include "engine/exec/hash/partitions.h"

enum { MOST_BATCH_BYTES = 1 << 20 };

struct partition_sort {
    struct task *task;
    struct buffer refs, records, runs;
    uint32_t most;
    rows_taker *take;
    void *owner;
};

static int pass_on(struct partition_sort *self, const char **rows, uint32_t count,
                   const struct arena *mark)
{
    int status = self->task->scratch.failed ? error_no_memory(&self->task->error)
                                            : self->take(self->owner, 0, rows, count);
    arena_rewind(&self->task->scratch, mark);
    return status ? status : task_check(self->task);
}

static int add_refs(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    struct partition_sort *self = owner;
    struct sort_ref *refs = (void *)buffer_reserve(&self->refs, count * sizeof *refs);
    if (!refs)
        return error_no_memory(&self->task->error);
    for (uint32_t i = 0; i < count; i++)
        refs[i] = sort_ref_of(rows[i]);
    self->refs.size += count * sizeof *refs;
    return 0;
}

static int pass_refs(struct partition_sort *self)
{
    if (!sort_refs(&self->refs))
        return error_no_memory(&self->task->error);
    const struct sort_ref *refs = BUFFER_ITEMS(&self->refs, struct sort_ref);
    size_t total = BUFFER_COUNT(&self->refs, struct sort_ref);
    struct arena mark = self->task->scratch;
    const char *rows[BATCH_ROWS];
    int status = 0;
    for (size_t done = 0; done < total && status == 0; done += self->most) {
        uint32_t count = (uint32_t)MIN(self->most, total - done);
        for (uint32_t i = 0; i < count; i++) {
            rows[i] = refs[done + i].record;
            __builtin_prefetch(rows[i], 0, 2);
            __builtin_prefetch(rows[i] + 56, 0, 2);
        }
        status = pass_on(self, rows, count, &mark);
    }
    return status;
}

static int seal_run(struct partition_sort *self)
{
    struct task *task = self->task;
    struct block_list blocks = {0};
    struct sorted_run run = {0};
    if (!buffer_reserve(&self->runs, sizeof run))
        return error_no_memory(&task->error);
    if (records_sort(&self->records, UINT64_MAX, &(struct text){0}, &task->error) < 0 ||
        records_seal(task_context(task), &self->records, self->records.size, false, &blocks,
                     &task->error) < 0)
        return error_status(&task->error);
    sorted_run_take(&run, &blocks);
    buffer_append(&self->runs, &run, sizeof run);
    return buffer_check(&run.boundary_keys, &task->error);
}

static int add_records(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    struct partition_sort *self = owner;
    for (uint32_t i = 0; i < count; i++)
        buffer_append(&self->records, rows[i], partitioned_size(rows[i]));
    return self->records.size < task_block_bytes(self->task)
               ? buffer_check(&self->records, &self->task->error)
               : seal_run(self);
}

static int pass_runs(struct partition_sort *self)
{
    struct task *task = self->task;
    if (self->records.size && seal_run(self) < 0)
        return error_status(&task->error);
    SCOPED_MERGE merge;
    merge_open(&merge, task, BUFFER_ITEMS(&self->runs, struct sorted_run),
               (uint32_t)BUFFER_COUNT(&self->runs, struct sorted_run), (struct key_range){0});
    struct arena mark = task->scratch;
    const char *rows[BATCH_ROWS];
    int status = 0;
    while (status == 0 && merge.record) {
        uint32_t count = 0;
        for (size_t bytes = 0; merge.record && count < self->most && bytes < MOST_BATCH_BYTES;
             merge_next(&merge)) {
            struct text record = {merge.record, record_size(merge.record)};
            rows[count++] =
                merge_is_in_memory(&merge) ? record.data : arena_copy(&task->scratch, record);
            bytes += record.size;
        }
        status = pass_on(self, rows, count, &mark);
    }
    return status ? status : task_check(task);
}

int partition_each_sorted(struct partition *partition, uint32_t most, rows_taker *take, void *owner)
{
    struct partition_sort self = {
        .task = partition->task, .most = most, .take = take, .owner = owner};
    bool is_in_memory = !partition->blocks.first;
    int status =
        partition_each(partition, 1, BATCH_ROWS, is_in_memory ? add_refs : add_records, &self);
    status = status ? status : is_in_memory ? pass_refs(&self) : pass_runs(&self);
    for (size_t i = 0; i < BUFFER_COUNT(&self.runs, struct sorted_run); i++)
        sorted_run_free(task_context(self.task), BUFFER_ITEMS(&self.runs, struct sorted_run) + i);
    buffer_free(&self.refs);
    buffer_free(&self.records);
    buffer_free(&self.runs);
    return status;
}
