#include "engine/exec/hash/partitions.h"

#include "engine/vectors/vector.h"

#include <stdlib.h>

enum {
    RECORD_START_BYTES = RECORD_HEADER_BYTES + 1,
    LEAST_TAKEN_BYTES = 128 << 10,
    FETCHED_BYTES = 2048
};

static size_t whole_size(const char *header)
{
    return ROW_HEADER_BYTES + partitioned_size(header + ROW_HEADER_BYTES);
}

char *partitioner_reserve(struct partitioner *self, struct task *task, size_t count, size_t bytes)
{
    struct buffer *rows = &self->rows;
    size_t wanted = count * ROW_HEADER_BYTES + bytes, usual = task_block_bytes(task);
    /* Growing by steps would copy the rows several times. */
    if (rows->size + wanted >= rows->capacity && rows->size > usual / 32)
        wanted += usual + usual / 4 - MIN(rows->size, usual);
    char *room = bytes >> KIND_SHIFT ? NULL : buffer_reserve(rows, wanted);
    if (!room)
        error_no_memory(&task->error);
    return room;
}

int partitioner_copy(struct partitioner *self, struct task *task, const char *row)
{
    char *to = partitioner_reserve(self, task, 1, partitioned_size(row));
    if (!to)
        return error_status(&task->error);
    buffer_commit(&self->rows,
                  copy_in_lines(to, row - ROW_HEADER_BYTES, whole_size(row - ROW_HEADER_BYTES)));
    return 0;
}

/* Where the rows of one partition go. */
struct target {
    size_t size;
    char *next, *end;
};

/* Lays out a record for each partition that has rows, in as many buffers as there are to be blocks.
 */
static bool lay_out(struct target *targets, size_t most, struct buffer *outs)
{
    for (size_t first = 0, end = 0; first < PARTITIONS; first = end, outs++) {
        size_t bytes = 0;
        for (; end < PARTITIONS && (!bytes || bytes + targets[end].size <= most); end++)
            bytes += targets[end].size ? RECORD_START_BYTES + targets[end].size : 0;
        char *to = bytes ? buffer_reserve(outs, bytes) : NULL;
        if (!to)
            return !bytes;
        outs->size = bytes;
        for (struct target *target = targets + first; target < targets + end; target++) {
            if (!target->size)
                continue;
            *store_u32(store_u32(to, 1), (uint32_t)target->size) = (char)(target - targets);
            target->next = to + RECORD_START_BYTES;
            target->end = to = target->next + target->size;
        }
    }
    return true;
}

static void distribute(struct text rows, size_t byte, struct target *targets)
{
    for (const char *at = rows.data, *end = at + rows.size; at < end;) {
        struct target *target = &targets[(uint8_t)at[byte]];
        size_t size = whole_size(at);
        char *next = target->next;
        if (LIKELY(next + size + SLACK_BYTES <= target->end))
            copy_in_lines(next, at, size);
        else
            memcpy(next, at, size);
        __builtin_prefetch(next + size + 128, 1);
        __builtin_prefetch(at + FETCHED_BYTES);
        target->next = next + size;
        at += size;
    }
}

/* Makes a run of the rows, by the byte of their hash at `byte` in the header. */
static int scatter(struct buffer *rows, size_t byte, struct task *task, struct block_list *blocks)
{
    struct target targets[PARTITIONS] = {0};
    struct buffer outs[PARTITIONS] = {0};
    for (size_t at = 0; at < rows->size && !rows->failed; at += whole_size(rows->data + at)) {
        __builtin_prefetch(rows->data + at + FETCHED_BYTES);
        targets[(uint8_t)rows->data[at + byte]].size += whole_size(rows->data + at);
    }
    int status = !rows->failed && lay_out(targets, run_block_bytes(task), outs)
                     ? 0
                     : error_no_memory(&task->error);
    if (status == 0)
        distribute(buffer_text(rows), byte, targets);
    for (size_t place = 0; place < PARTITIONS && outs[place].data; place++) {
        if (status == 0 && (status = records_seal(task_context(task), &outs[place],
                                                  boundary_spacing(task, rows->size), false, blocks,
                                                  &task->error)) == 0)
            blocks->last->continues_run = place > 0;
        buffer_free(&outs[place]);
    }
    rows->size = 0;
    return status;
}

int partitioner_seal(struct partitioner *self, struct task *task, bool is_last)
{
    if (self->rows.size < (is_last ? 1 : task_block_bytes(task)))
        return buffer_check(&self->rows, &task->error);
    return scatter(&self->rows, ROW_HEADER_BYTES - 1, task, &task->blocks);
}

struct partition_reader {
    struct partition partition;
    size_t most_bytes;
    partition_taker *take;
    void *owner;
    bool may_cut;
    size_t sealed_bytes; /* of the partition, in its blocks */
};

static void empty(struct partition_reader *self)
{
    struct partition *partition = &self->partition;
    block_list_free(task_context(partition->task), &partition->blocks);
    arena_reset(&partition->copies);
    partition->segments.size = partition->bytes = self->sealed_bytes = 0;
}

/* Moves the segments to a block: cut up, or else as they are. */
static int seal_segments(struct partition_reader *self)
{
    struct partition *partition = &self->partition;
    struct task *task = partition->task;
    SCOPED_BUFFER rows = {0};
    buffer_reserve(&rows, partition->bytes - self->sealed_bytes);
    for (size_t i = 0; i < BUFFER_COUNT(&partition->segments, struct text); i++)
        buffer_append_text(&rows, BUFFER_ITEMS(&partition->segments, struct text)[i]);
    partition->segments.size = 0;
    arena_reset(&partition->copies);
    self->sealed_bytes = partition->bytes;
    return self->may_cut ? scatter(&rows, ROW_HEADER_BYTES - 2, task, &partition->blocks)
                         : spill_block_seal(task_context(task), &rows, false, &partition->blocks,
                                            &task->error);
}

static int read_all(struct partition_reader *self, struct merge *merge);

static int read_cut(struct partition_reader *self)
{
    struct task *task = self->partition.task;
    SCOPED_BUFFER list = {0};
    if (self->partition.segments.size && seal_segments(self) < 0)
        return error_status(&task->error);
    while (self->partition.blocks.first && buffer_reserve(&list, sizeof(struct sorted_run))) {
        struct sorted_run run = {0};
        sorted_run_take(&run, &self->partition.blocks);
        buffer_append(&list, &run, sizeof run);
    }
    struct sorted_run *runs = BUFFER_ITEMS(&list, struct sorted_run);
    uint32_t count = (uint32_t)BUFFER_COUNT(&list, struct sorted_run);
    int status = buffer_check(&list, &task->error);
    if (status == 0) {
        SCOPED_MERGE merge;
        merge_open(&merge, task, runs, count, (struct key_range){0});
        status = read_all(
            &(struct partition_reader){
                {.task = task}, self->most_bytes, self->take, self->owner, false, 0},
            &merge);
    }
    for (uint32_t i = 0; i < count; i++)
        sorted_run_free(task_context(task), &runs[i]);
    return status;
}

static int read_all(struct partition_reader *self, struct merge *merge)
{
    struct partition *partition = &self->partition;
    struct task *task = partition->task;
    int status = 0;
    while (status == 0 && merge->record) {
        struct text rows = record_payload(merge->record);
        char number = *record_key(merge->record).data;
        if (!merge_is_in_memory(merge))
            rows.data = arena_copy(&partition->copies, rows);
        buffer_append(&partition->segments, &rows, sizeof rows);
        partition->bytes += rows.size;
        if (!rows.data || partition->segments.failed)
            status = error_no_memory(&task->error);
        else if (partition->bytes - self->sealed_bytes > self->most_bytes)
            status = seal_segments(self);
        merge_next(merge);
        if (status || (status = task_check(task)) ||
            (merge->record && (*record_key(merge->record).data == number ||
                               partition->bytes < MIN(LEAST_TAKEN_BYTES, self->most_bytes / 2))))
            continue;
        status = self->may_cut && self->sealed_bytes ? read_cut(self)
                                                     : self->take(self->owner, partition);
        empty(self);
    }
    empty(self);
    buffer_free(&partition->segments);
    arena_free(&partition->copies);
    return status ? status : task_check(task);
}

int partitions_read(struct merge *merge, size_t most_bytes, partition_taker *take, void *owner)
{
    return read_all(
        &(struct partition_reader){{.task = merge->task}, most_bytes, take, owner, true, 0}, merge);
}

struct batcher {
    unsigned kinds, kind;
    uint32_t most, count;
    rows_taker *take;
    void *owner;
    struct task *task;
    const char *rows[BATCH_ROWS];
};

static int flush(struct batcher *self)
{
    struct task *task = self->task;
    struct arena mark = task->scratch;
    int status = self->count ? self->take(self->owner, self->kind, self->rows, self->count) : 0;
    self->count = 0;
    arena_rewind(&task->scratch, &mark);
    if (task->scratch.failed)
        error_no_memory(&task->error);
    return status ? status : task_check(task);
}

static int add_rows(struct batcher *self, struct text rows)
{
    for (const char *at = rows.data, *end = at + rows.size; at < end; at += whole_size(at)) {
        unsigned kind = load_u32(at) >> KIND_SHIFT;
        __builtin_prefetch(at + FETCHED_BYTES);
        if (!(self->kinds >> kind & 1))
            continue;
        int status = kind != self->kind || self->count == self->most ? flush(self) : 0;
        if (UNLIKELY(status))
            return status;
        self->kind = kind;
        self->rows[self->count++] = at + ROW_HEADER_BYTES;
    }
    return 0;
}

int partition_each(struct partition *partition, unsigned kinds, uint32_t most, rows_taker *take,
                   void *owner)
{
    struct task *task = partition->task;
    struct batcher self = {
        .kinds = kinds, .most = most, .take = take, .owner = owner, .task = task};
    SCOPED_BUFFER room = {0};
    int status = 0;
    for (const struct spill_block *block = partition->blocks.first; block && status == 0;
         block = block->next) {
        struct text rows;
        status = spill_block_view(block, &room, &rows, &task->error);
        status = status ? status : add_rows(&self, rows);
        status = status ? status : flush(&self);
    }
    const struct text *segments = BUFFER_ITEMS(&partition->segments, struct text);
    size_t count = BUFFER_COUNT(&partition->segments, struct text);
    for (size_t i = 0; i < count && status == 0; i++) {
        for (size_t at = 0; i + 1 < count && at < FETCHED_BYTES; at += 64)
            __builtin_prefetch(segments[i + 1].data + at);
        status = add_rows(&self, segments[i]);
    }
    return status ? status : flush(&self);
}
