/* A join whose build side does not fit in memory, and a full join. */
#include "engine/exec/operators/join.h"
#include "engine/vectors/rows.h"

/* A probing row holds its keys, its position and origin, and its carried values. */
static int stage_rows(struct oper *oper, struct frame *frame, const struct columns *columns,
                      const uint16_t *rows)
{
    const struct join *join = (struct join *)oper;
    struct task *task = frame->task;
    struct partitioner *out = &((struct join_task *)task->state)->out;
    struct hash_keys hashed;
    char *to;
    if (!join_make_keys(&hashed, frame, join->probing.keys, columns) ||
        !(to = partitioner_reserve(out, task, columns->rows,
                                   (size_t)columns->rows * (POSITION_BYTES + ORIGIN_BYTES) +
                                       rows_total_bound(columns))))
        return error_status(&task->error);
    struct columns keys = columns_from(columns, 0, hashed.width);
    struct columns carried = columns_from(columns, hashed.width, join->probing.carried->count);
    for (uint32_t row = 0; row < columns->rows; row++) {
        char *header = to;
        to = position_put(row_pack(header + ROW_HEADER_BYTES, &keys, row), task);
        to = row_pack(origin_put(to, frame_origin(frame, rows[row])), &carried, row);
        /* Rows with no key match nothing, and so may go anywhere. */
        partitioned_end(header, to, ROW_PROBING,
                        hash_keys_miss(&hashed, row) ? task->rows << 48 : hashed.hashes[row]);
    }
    buffer_commit(&out->rows, to);
    return partitioner_seal(out, task, false);
}

static int push(struct oper *oper, struct frame *frame)
{
    const struct join *join = (struct join *)oper;
    if (!task_state(frame->task, sizeof(struct join_task)))
        return -ENOMEM;
    return frame_gather(
        frame, frame_selection(frame),
        &(struct gather){&join->probing_inputs, join->probing.keys->count, stage_rows, oper});
}

enum outcome { UNMATCHED, MATCHED_IN_VALUE, MATCHED };

/* One key may have more rows than fit, so the build side is taken a portion at a time. */
struct pairing {
    const struct join *join;
    struct partition *partition;
    struct join_table index;
    struct buffer portion; /* partitioned rows, with their headers */
    size_t portion_rows;
    struct buffer outcomes; /* a byte for each probing row */
    size_t next_outcome;
    bool is_last_portion;
};

static void add_pairs(struct pairing *self, struct text own, const char *last,
                      const struct hash_keys *hashed, uint32_t place, char *outcome)
{
    struct task *task = self->partition->task;
    bool has_origins = self->join->exchange.node->builds_input;
    char *copy = has_origins ? arena_copy(&task->scratch, own) : NULL;
    const struct plan_node *node = self->join->exchange.node;
    const char *row = last;
    do {
        row = join_row_next(&self->index, row);
        bool differs = join_row_differs(&self->index, row, hashed, place);
        struct text payload =
            text_between(join_row_payload(&self->index, row), row + partitioned_size(row));
        if (*outcome != UNMATCHED)
            join_note_second_match(self->join, task);
        *outcome = (char)MAX(*outcome, differs ? MATCHED_IN_VALUE : MATCHED);
        if (node->only_tests && !differs)
            return;
        if (node->keeps_unmatched_side)
            ((uint8_t *)text_take(&payload, FULL_PREFIX_BYTES))[MATCHED_AT] |= !differs;
        if (copy) {
            own.data = copy;
            origin_put(copy + POSITION_BYTES, origin_decode(&payload.data));
            payload.size -= ORIGIN_BYTES;
        }
        if (differs)
            join_note_near_match(self->join, task);
        else if (!task->scratch.failed)
            task_add_by_position(task, own, payload);
    } while (row != last && !task->error.code);
}

static int match_rows(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    struct pairing *self = owner;
    const struct join *join = self->join;
    struct task *task = self->partition->task;
    const struct plan_node *node = join->exchange.node;
    struct frame frame = frame_of(task, NULL, NULL);
    const char *cursors[BATCH_ROWS];
    char *lasts[BATCH_ROWS];
    uint16_t places[BATCH_ROWS];
    struct hash_keys hashed;
    struct columns keys = rows_unpack_columns(memcpy(cursors, rows, count * sizeof *rows), count,
                                              join->probing.keys->count, &task->scratch);
    buffer_fill(&self->outcomes, UNMATCHED,
                MAX(self->next_outcome + count, self->outcomes.size) - self->outcomes.size);
    if (!keys.items || self->outcomes.failed ||
        !join_make_keys(&hashed, &frame, join->probing.keys, &keys))
        return error_no_memory(&task->error);
    uint32_t found = join_table_find(&self->index, &hashed, places, lasts);
    int status = 0;
    for (uint32_t place = 0, next = 0; place < count && status == 0; place++) {
        struct text own = text_between(cursors[place], rows[place] + partitioned_size(rows[place]));
        char *outcome = &self->outcomes.data[self->next_outcome++];
        if (next < found && places[next] == place)
            add_pairs(self, own, lasts[next++], &hashed, place, outcome);
        if (self->is_last_portion && *outcome == MATCHED_IN_VALUE)
            status = join_fault(join->exchange.node, task,
                                origin_decode(&(const char *){own.data + POSITION_BYTES}), &keys,
                                &hashed, place);
        else if (self->is_last_portion &&
                 (*outcome == UNMATCHED ? node->keeps_unmatched
                                        : node->only_tests && !node->keeps_unmatched))
            status = task_add_by_position(task, own, join->no_match);
    }
    return status;
}

/* In a full join, the built rows that found no match come after all others. */
static int add_unmatched(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    struct pairing *self = owner;
    struct task *task = self->partition->task;
    struct text own = {NULL, MATCHED_AT + self->join->probing.carried->count * sizeof(uint16_t)};
    struct arena mark = task->scratch;
    char *room = arena_zeroed(&task->scratch, own.size);
    int status = room ? 0 : error_no_memory(&task->error);
    for (uint32_t i = 0; i < count && status == 0; i++) {
        const char *payload = join_row_payload(&self->index, rows[i]);
        if (payload[MATCHED_AT])
            continue;
        own.data = memcpy(room, payload, MATCHED_AT);
        *room |= (char)0x80;
        status = task_add_by_position(
            task, own,
            text_between(payload + FULL_PREFIX_BYTES, rows[i] + partitioned_size(rows[i])));
    }
    arena_rewind(&task->scratch, &mark);
    return status;
}

static int index_rows(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    join_table_add(&((struct pairing *)owner)->index, (char *const *)rows, count);
    return 0;
}

static int portion_each(struct pairing *self, rows_taker *take)
{
    int status = 0;
    for (size_t at = 0; at < self->portion.size && status == 0;) {
        const char *rows[BATCH_ROWS];
        uint32_t count = 0;
        for (; count < BATCH_ROWS && at < self->portion.size; count++) {
            rows[count] = self->portion.data + at + ROW_HEADER_BYTES;
            at += ROW_HEADER_BYTES + partitioned_size(rows[count]);
        }
        status = take(self, ROW_BUILT, rows, count);
    }
    return status;
}

static int match_portion(struct pairing *self, bool is_last)
{
    struct task *task = self->partition->task;
    if (self->portion.failed ||
        !join_table_reserve(&self->index,
                            &(struct key_summary){.count = self->portion_rows, .has_others = true}))
        return error_no_memory(&task->error);
    portion_each(self, index_rows);
    self->next_outcome = 0;
    self->is_last_portion = is_last;
    int status = partition_each(self->partition, 1 << ROW_PROBING,
                                batch_rows_for(self->index.table.width), match_rows, self);
    if (status == 0 && self->join->exchange.node->keeps_unmatched_side)
        status = portion_each(self, add_unmatched);
    self->portion.size = self->portion_rows = 0;
    return status;
}

static int gather_portion(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    struct pairing *self = owner;
    int status = 0;
    for (uint32_t i = 0; i < count && status == 0; i++) {
        if (self->portion.size > 2 * task_block_bytes(self->partition->task))
            status = match_portion(self, false);
        buffer_append(&self->portion, rows[i] - ROW_HEADER_BYTES,
                      ROW_HEADER_BYTES + partitioned_size(rows[i]));
        self->portion_rows++;
    }
    return status;
}

static int match_partition(void *owner, struct partition *partition)
{
    struct pairing *self = owner;
    self->partition = partition;
    self->outcomes.size = 0;
    int status = partition_each(partition, 1 << ROW_BUILT, BATCH_ROWS, gather_portion, self);
    status = status ? status : match_portion(self, true);
    return status || !self->join->exchange.node->keeps_unmatched_side
               ? status
               : partition_each(partition, 1 << ROW_KEYLESS, BATCH_ROWS, add_unmatched, self);
}

static int make_records(struct sorted_source *source, struct merge *merge)
{
    struct pairing self = {.join = source->owner};
    join_table_init(&self.index, self.join->probing.keys->count);
    int status = partitions_read(merge, 2 * task_block_bytes(merge->task), match_partition, &self);
    join_table_free(&self.index);
    buffer_free(&self.portion);
    buffer_free(&self.outcomes);
    return status ? status : task_seal_sorted(merge->task, 0);
}

void join_partition(struct oper *oper)
{
    static const struct oper_ops ops = {.push = push,
                                        .finish = join_finish,
                                        .discard = join_discard,
                                        .commit = exchange_commit,
                                        .release = join_release};
    oper->ops = &ops;
    ((struct exchange *)oper)->make_records = make_records;
}
