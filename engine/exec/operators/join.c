/* A join's build side, and the probing of its index. */
#include "engine/exec/operators/join.h"

#include "engine/exec/core/expansion.h"
#include "engine/vectors/rows.h"

#include <stdlib.h>

bool join_make_keys(struct hash_keys *out, struct frame *frame, const struct expr_list *exprs,
                    const struct columns *columns)
{
    struct columns keys = columns_from(columns, 0, exprs->count);
    if (!hash_keys_make(out, &(struct eval){frame, &frame->task->scratch}, exprs->items, &keys,
                        true))
        error_no_memory(&frame->task->error);
    return !frame->task->error.code;
}

bool join_filter_quickly(const struct join *join, const struct columns *keys, struct arena *arena,
                         uint16_t *places, uint32_t *count)
{
    const struct vector *read =
        join->index.bitmap ? vector_read_measures(keys->items[0], keys->rows, arena) : NULL;
    if (!read || !vector_is_whole_numbers(read))
        return false;
    *count = join_table_filter_integers(&join->index, read->units, keys->rows, places);
    return true;
}

int join_note_near_match(const struct join *join, struct task *task)
{
    return join->exchange.node->builds_input
               ? error_set(&task->error, RETRY_AS_WRITTEN, "a join's key has two spellings")
               : 0;
}

int join_note_second_match(const struct join *join, struct task *task)
{
    return join->exchange.node->expects_one_match
               ? error_set(&task->error, RETRY_AS_WRITTEN, "a join's key has two spellings")
               : 0;
}

int join_fault(const struct plan_node *node, struct task *task, struct origin origin,
               const struct columns *keys, const struct hash_keys *hashed, uint32_t row)
{
    uint32_t part = 0;
    while (!hashed->parts[part].places || !hashed->parts[part].places[row])
        part++;
    struct value_room room;
    struct excerpt name = excerpt_of(node->keys.items[part]->source);
    const char *reason =
        arena_printf(&task->scratch,
                     "the key \"%s\" matches only one with other zeros at its end, which may be "
                     "another code; to "
                     "join by value, first set:%s=num(%s)",
                     excerpt_of(value_text(vector_cell(keys->items[part], row), &room)).text,
                     name.text, name.text);
    return reason ? task_fault(task, origin, value_of_bytes(VALUE_FAILED, text_of(reason), 0))
                  : error_no_memory(&task->error);
}

static inline void summarize(struct key_summary *summary, const struct hash_keys *keys, size_t row)
{
    int64_t key = (int64_t)keys->parts->low[row];
    key_summary_unite(
        summary, &(struct key_summary){1, key, key,
                                       keys->width > 1 || keys->parts->high[row] != PART_INTEGER});
}

static int build(struct oper *oper, struct frame *frame, const struct columns *columns,
                 const uint16_t *rows)
{
    const struct join *join = (struct join *)oper;
    struct task *task = frame->task;
    struct join_task *self = task->state;
    struct hash_keys keys;
    char *to;
    if (!join_make_keys(&keys, frame, join->built.keys, columns) ||
        !(to = partitioner_reserve(&self->out, task, columns->rows,
                                   (size_t)columns->rows *
                                           (join->index.table.fixed_bytes + FULL_PREFIX_BYTES) +
                                       rows_total_bound(columns))))
        return error_status(&task->error);
    struct columns carried = columns_from(columns, keys.width, join->built.carried->count);
    struct key_summary summary = self->summary;
    bool is_full = join->exchange.node->keeps_unmatched_side;
    for (uint32_t row = 0; row < columns->rows; row++) {
        bool is_keyless = hash_keys_miss(&keys, row);
        if (is_keyless && !is_full)
            continue;
        char *header = to;
        to = join_row_put(&join->index, header + ROW_HEADER_BYTES, &keys, row);
        to = is_full ? position_put(to, task) : to;
        if (join->exchange.node->builds_input || is_full)
            to = origin_put(to, frame_origin(frame, rows[row]));
        *to = false;
        to = row_pack(to + is_full, &carried, row);
        partitioned_end(header, to, is_keyless ? ROW_KEYLESS : ROW_BUILT,
                        is_keyless ? task->rows << 48 : keys.hashes[row]);
        summarize(&summary, &keys, row);
    }
    self->summary = summary;
    buffer_commit(&self->out.rows, to);
    return partitioner_seal(&self->out, task, false);
}

/*
 * Failures of the other side are raised while its rows' origins are known, except for those of
 * conditions that were moved down. Their slots come last.
 */
static uint32_t checked_count(const struct join *join)
{
    uint32_t count = join->built.keys->count;
    while (!join->exchange.node->builds_input && count < join->built_inputs.count &&
           !plan_slot(join->plan, join->built_inputs.items[count]->slot)->filter)
        count++;
    return count;
}

static int push_to_build(struct oper *oper, struct frame *frame)
{
    const struct expr_list *inputs = &((struct join *)oper)->built_inputs;
    if (!task_state(frame->task, sizeof(struct join_task)))
        return -ENOMEM;
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){inputs, checked_count((struct join *)oper), build, oper});
}

int join_finish(struct oper *oper, struct task *task)
{
    struct join_task *self = task->state;
    if (self && self->summary.count) {
        char *header = partitioner_reserve(&self->out, task, 1, sizeof self->summary);
        if (!header)
            return error_status(&task->error);
        char *end = mempcpy(header + ROW_HEADER_BYTES, &self->summary, sizeof self->summary);
        partitioned_end(header, end, ROW_SUMMARY, 0);
        buffer_commit(&self->out.rows, end);
    }
    return self ? partitioner_seal(&self->out, task, true) : 0;
}

void join_discard(struct task *task)
{
    buffer_free(&((struct join_task *)task->state)->out.rows);
}

/* What the rows of one batch have found. */
struct matches {
    const struct columns *keys;
    const uint16_t *rows; /* in the frame */
    struct hash_keys hashed;
    uint32_t count;
    uint16_t places[BATCH_ROWS];
    char *lasts[BATCH_ROWS];
};

static int add_match(struct expansion *expansion, const char *payload, uint16_t row)
{
    expansion->packed[expansion->batch.count] = payload;
    return expansion_keep(expansion, row);
}

static int add_matches(const struct join *join, struct expansion *expansion,
                       const struct matches *found, uint32_t which)
{
    const struct join_table *index = &join->index;
    const char *last = found->lasts[which], *row = last;
    uint16_t place = found->places[which];
    bool has_any = false;
    int status = 0;
    if (join_row_next(index, last) != last && join_note_second_match(join, expansion->frame.task))
        return error_status(&expansion->frame.task->error);
    do {
        row = join_row_next(index, row);
        if (!join_row_differs(index, row, &found->hashed, place)) {
            has_any = true;
            status = add_match(expansion, join_row_payload(index, row), found->rows[place]);
        } else {
            status = join_note_near_match(join, expansion->frame.task);
        }
    } while (row != last && status == 0);
    if (has_any || status || (status = expansion_flush(expansion)))
        return status;
    struct origin origin = frame_origin(expansion->parent, found->rows[place]);
    return join_fault(join->exchange.node, expansion->frame.task, origin, found->keys,
                      &found->hashed, place);
}

/* Each row has one match at most, and so the rows of the build side need not be touched yet. */
static void add_lone_matches(const struct join *join, struct expansion *expansion,
                             const struct matches *found)
{
    size_t offset = join->index.table.fixed_bytes;
    bool keeps_all = join->exchange.node->keeps_unmatched;
    expansion->batch.count = keeps_all ? found->keys->rows : found->count;
    for (uint32_t i = 0; keeps_all && i < found->keys->rows; i++) {
        expansion->parent_rows[i] = found->rows[i];
        expansion->packed[i] = join->no_match.data;
    }
    for (uint32_t i = 0; i < found->count; i++) {
        uint32_t place = found->places[i], to = keeps_all ? place : i;
        expansion->parent_rows[to] = found->rows[place];
        expansion->packed[to] =
            found->lasts[i] + offset + hash_keys_long_bytes(&found->hashed, place);
    }
}

/* For a semi or an anti join: passes the rows at those places, or else all the others. */
static int pass_tested(struct oper *oper, struct frame *frame, struct selection rows,
                       struct selection matched)
{
    const struct plan_node *node = ((struct exchange *)oper)->node;
    struct expansion *expansion = expansion_begin(frame, node, oper->next);
    uint8_t passes[BATCH_ROWS + SLACK_BYTES];
    if (!expansion)
        return -ENOMEM;
    memset(passes, node->keeps_unmatched, rows.count);
    for (uint32_t i = 0; i < matched.count; i++)
        passes[matched.rows[i]] = !node->keeps_unmatched;
    expansion->batch.count = rows_keep(rows, passes, expansion->parent_rows);
    return expansion_end(expansion, 0);
}

/* As in any join, a row whose only matches are equal in value alone is at fault. */
static int test_rows(struct oper *oper, struct frame *frame, const struct matches *found)
{
    const struct join *join = (struct join *)oper;
    uint16_t rows[BATCH_ROWS], places[BATCH_ROWS];
    uint32_t count = 0, matched = 0;
    int status = 0;
    for (uint32_t place = 0, next = 0; place < found->keys->rows && status == 0; place++) {
        const char *last =
            next < found->count && found->places[next] == place ? found->lasts[next++] : NULL;
        const char *row = last;
        while (row && join_row_differs(&join->index, row, &found->hashed, place))
            row =
                join_row_next(&join->index, row) == last ? NULL : join_row_next(&join->index, row);
        if (last && !row) {
            status = join_fault(join->exchange.node, frame->task,
                                frame_origin(frame, found->rows[place]), found->keys,
                                &found->hashed, place);
            continue;
        }
        places[matched] = (uint16_t)count;
        matched += row != NULL;
        rows[count++] = found->rows[place];
    }
    return pass_tested(oper, frame, (struct selection){rows, count},
                       (struct selection){places, matched})
               ?: status;
}

static int probe(struct oper *oper, struct frame *frame, const struct columns *keys,
                 const uint16_t *rows)
{
    struct join *join = (struct join *)oper;
    const struct plan_node *node = join->exchange.node;
    struct matches *found = arena_alloc(&frame->task->scratch, sizeof *found);
    if (!found || !join_make_keys(&found->hashed, frame, join->probing.keys, keys))
        return error_no_memory(&frame->task->error);
    found->keys = keys;
    found->rows = rows;
    found->count = join_table_find(&join->index, &found->hashed, found->places, found->lasts);
    if (!found->count && !node->keeps_unmatched)
        return 0;
    if (node->only_tests)
        return test_rows(oper, frame, found);
    struct expansion *expansion = expansion_begin(frame, node, oper->next);
    if (!expansion)
        return -ENOMEM;
    expansion->widest_addition = join->widest_row;
    if (!join->index.has_repeats && !found->hashed.has_places) {
        add_lone_matches(join, expansion, found);
        return expansion_end(expansion, 0);
    }
    int status = 0;
    expansion->has_repeats = true;
    for (uint32_t place = 0, next = 0; place < keys->rows && status == 0; place++) {
        bool is_found = next < found->count && found->places[next] == place;
        if (is_found && next % RINGS_FETCHED == 0)
            join_table_fetch(&join->index, found->lasts + next,
                             MIN(found->count - next, RINGS_FETCHED));
        if (is_found)
            status = add_matches(join, expansion, found, next++);
        else if (node->keeps_unmatched)
            status = add_match(expansion, join->no_match.data, rows[place]);
    }
    return expansion_end(expansion, status);
}

/* Where few rows match, only theirs are worth making keys of. */
static int filter_and_probe(struct oper *oper, struct frame *frame, const struct columns *keys,
                            const uint16_t *rows)
{
    struct join *join = (struct join *)oper;
    struct arena *scratch = &frame->task->scratch;
    uint16_t *places = arena_alloc(scratch, keys->rows * sizeof *places);
    uint32_t count;
    const struct plan_node *node = join->exchange.node;
    bool is_filtered = places && (node->only_tests || !node->keeps_unmatched) &&
                       join_filter_quickly(join, keys, scratch, places, &count);
    if (is_filtered && node->only_tests)
        return pass_tested(oper, frame, (struct selection){rows, keys->rows},
                           (struct selection){places, count});
    if (!is_filtered || count > keys->rows / 2)
        return probe(oper, frame, keys, rows);
    if (!count)
        return 0;
    struct columns some = columns_gather(keys, (struct selection){places, count}, scratch);
    for (uint32_t i = 0; i < count; i++)
        places[i] = rows[places[i]];
    return some.items && !scratch->failed ? probe(oper, frame, &some, places)
                                          : error_no_memory(&frame->task->error);
}

static int push_to_index(struct oper *oper, struct frame *frame)
{
    const struct expr_list *keys = ((struct join *)oper)->probing.keys;
    return frame_gather(frame, frame_selection(frame),
                        &(struct gather){keys, keys->count, filter_and_probe, oper});
}

struct indexer {
    struct sorted_source source;
    struct join *join;
    struct key_summary summary;
};

static int add_summaries(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        struct key_summary more;
        key_summary_unite(&((struct indexer *)owner)->summary, memcpy(&more, rows[i], sizeof more));
    }
    return 0;
}

static int summarize_first(void *owner, struct partition *partition)
{
    int status = partition_each(partition, 1 << ROW_SUMMARY, BATCH_ROWS, add_summaries, owner);
    return status ? status : STOP;
}

static int read_summaries(struct sorted_source *source, struct merge *merge)
{
    return partitions_read(merge, SIZE_MAX, summarize_first, source);
}

static int add_rows(void *owner, unsigned kind, const char **rows, uint32_t count)
{
    struct join *join = ((struct indexer *)owner)->join;
    size_t widest = 0, known = join->widest_row;
    for (uint32_t i = 0; i < count; i++)
        widest = MAX(widest, partitioned_size(rows[i]));
    while (widest > known && !atomic_compare_exchange_weak(&join->widest_row, &known, widest))
        continue;
    join_table_add(&join->index, (char *const *)rows, count);
    return 0;
}

static int index_partition(void *owner, struct partition *partition)
{
    return partition_each(partition, 1 << ROW_BUILT, BATCH_ROWS, add_rows, owner);
}

static int read_rows(struct sorted_source *source, struct merge *merge)
{
    return partitions_read(merge, SIZE_MAX, index_partition, source);
}

static int run_indexer(struct indexer *indexer, record_reader *read, bool whole, struct error *err)
{
    struct sorter *sorter = &indexer->join->exchange.sorter;
    indexer->source.read = read;
    int status = sorter_drain(sorter, whole, &indexer->source, err);
    if (status == 0)
        status = pipeline_run(
            &(struct pipeline){.context = sorter->context, .source = &indexer->source.base}, err);
    sorted_source_free(&indexer->source);
    return status;
}

int join_index(struct oper *oper, struct error *err)
{
    static const struct oper_ops ops = {.push = push_to_index, .release = join_release};
    struct join *join = (struct join *)oper;
    struct engine *engine = join->exchange.sorter.context->engine;
    struct indexer indexer = {.join = join};
    join_partition(oper);
    if (join->exchange.node->keeps_unmatched_side || !sorter_is_in_memory(&join->exchange.sorter))
        return 0;
    if (run_indexer(&indexer, read_summaries, true, err) < 0)
        return error_status(err);
    size_t bytes = join_table_bytes(&indexer.summary);
    if (engine->held_bytes + bytes > engine->held_limit / 4 * 3 || !memory_hold(engine, bytes))
        return 0;
    join->held_bytes = bytes;
    if (!join_table_reserve(&join->index, &indexer.summary))
        return error_no_memory(err);
    if (run_indexer(&indexer, read_rows, false, err) < 0)
        return error_status(err);
    oper->ops = &ops;
    join->is_indexed = true;
    return 1;
}

void join_release(struct oper *oper)
{
    struct join *join = (struct join *)oper;
    memory_release(join->exchange.sorter.context->engine, join->held_bytes);
    join_table_free(&join->index);
    exchange_release(oper);
}

/* The rows of a partitioned join hold the probing side's values, and then the build side's. */
static void map_columns(struct join *join)
{
    struct exchange *exchange = &join->exchange;
    size_t size = plan_slot_count(join->plan) * sizeof(uint32_t);
    uint32_t *columns = arena_alloc(&exchange->arena, size);
    const struct expr_list *sides[] = {join->probing.carried, join->built.carried};
    if (!columns)
        return;
    exchange->source.base.columns = memset(columns, 0xff, size);
    exchange->width = 0;
    for (size_t side = 0; side < COUNT_OF(sides); side++)
        for (uint32_t i = 0; i < sides[side]->count; i++)
            columns[sides[side]->items[i]->slot] = exchange->width++;
}

struct oper *join_new(struct context *context, const struct plan *plan,
                      const struct plan_node *node)
{
    static const struct oper_ops ops = {.push = push_to_build,
                                        .finish = join_finish,
                                        .discard = join_discard,
                                        .commit = exchange_commit,
                                        .release = join_release};
    struct join *join = (struct join *)exchange_new(context, node, &ops, sizeof *join);
    if (!join)
        return NULL;
    struct exchange *exchange = &join->exchange;
    join->plan = plan;
    join->built = join_input(node, true);
    join->probing = join_input(node, false);
    join->no_match.size = join->built.carried->count * sizeof(uint16_t);
    join->no_match.data = arena_zeroed(&exchange->arena, join->no_match.size);
    join_table_init(&join->index, node->keys.count);
    exchange_add_inputs(exchange, &join->built_inputs, join->built.keys);
    exchange_add_inputs(exchange, &join->built_inputs, join->built.carried);
    exchange_add_inputs(exchange, &join->probing_inputs, join->probing.keys);
    exchange_add_inputs(exchange, &join->probing_inputs, join->probing.carried);
    map_columns(join);
    return exchange_ready(exchange);
}
