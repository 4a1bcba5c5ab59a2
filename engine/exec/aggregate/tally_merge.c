/* The run's half of a tally: each task adds up one range of keys from all chunks. */
#include "engine/exec/aggregate/group.h"
#include "engine/exec/hash/tuples.h"
#include "engine/values/number.h"

enum { RANGE_TUPLES = 32768, SAMPLES_PER_RANGE = 32, MOST_RANGES = 1024, MOST_CHUNKS = 1024 };

static struct group *group_of(struct row_source *source)
{
    return CONTAINER_OF(source, struct group, tally.source);
}

static struct tuples tuples_of(const struct group *group, const char *data, size_t size)
{
    size_t width = group->shuffle.inputs.count;
    return (struct tuples){(void *)data, size / sizeof(uint64_t) / width, width};
}

static int cut_ranges(struct group *group, struct error *err)
{
    struct tally *tally = &group->tally;
    size_t total = tuples_of(group, NULL, tally->bytes).count;
    size_t spacing = MAX(RANGE_TUPLES, total / MOST_RANGES) / SAMPLES_PER_RANGE, next = 0;
    SCOPED_BUFFER samples = {0};
    for (const struct spill_block *chunk = tally->chunks.first; chunk; chunk = chunk->next) {
        struct tuples tuples = tuples_of(group, chunk->data, chunk->size);
        for (; next < tuples.count; next += spacing)
            buffer_append(&samples, &tuples.words[next * tuples.width], sizeof(uint64_t));
        next -= tuples.count;
    }
    size_t count = BUFFER_COUNT(&samples, uint64_t);
    if (!buffer_reserve(&samples, samples.size) || samples.failed)
        return error_no_memory(err);
    uint64_t *keys = BUFFER_ITEMS(&samples, uint64_t);
    tuples_sort((struct tuples){keys, count, 1}, keys + count);
    tally->bounds.size = 0;
    buffer_append(&tally->bounds, &(uint64_t){0}, sizeof *keys);
    for (size_t i = SAMPLES_PER_RANGE; i < count; i += SAMPLES_PER_RANGE)
        buffer_append(&tally->bounds, &keys[i], sizeof *keys);
    buffer_append(&tally->bounds, &(uint64_t){UINT64_MAX}, sizeof *keys);
    return buffer_check(&tally->bounds, err);
}

static int next_range(struct row_source *source, struct task *task, struct error *err)
{
    return task->index + 1 < BUFFER_COUNT(&group_of(source)->tally.bounds, uint64_t) ? 0 : STOP;
}

static void gather(const struct group *group, uint64_t range, struct buffer *out)
{
    const uint64_t *bounds = BUFFER_ITEMS(&group->tally.bounds, uint64_t) + range;
    for (const struct spill_block *chunk = group->tally.chunks.first; chunk; chunk = chunk->next) {
        struct tuples tuples = tuples_of(group, chunk->data, chunk->size);
        size_t begin = tuples_rank(tuples, bounds[0]), end = tuples_rank(tuples, bounds[1]);
        buffer_append(out, tuples.words + begin * tuples.width,
                      (end - begin) * tuples.width * sizeof(uint64_t));
    }
}

/* The groups of up to a batch of tuples. The first may have begun in the batch before. */
struct adder {
    const struct group *group;
    struct task *task;
    struct row_stream stream;
    struct arena kept;
    char *states;
    uint64_t keys[BATCH_ROWS + 1];
};

/* Returns the number of the last group, which may go on. */
static size_t add_up(struct adder *adder, struct tuples tuples)
{
    const struct group *group = adder->group;
    const struct expr_list *aggregates = &group->shuffle.stage->aggregates;
    uint32_t ids[BATCH_ROWS];
    struct value values[BATCH_ROWS];
    size_t last = 0;
    for (size_t row = 0, before = adder->keys[0]; row < tuples.count; row++) {
        uint64_t key = tuples.words[row * tuples.width];
        last += key != before;
        adder->keys[last] = before = key;
        ids[row] = (uint32_t)last;
    }
    memset(adder->states + group->state_bytes, 0, last * group->state_bytes);
    for (uint32_t i = 0, column = 1; i < aggregates->count; i++) {
        const struct expr *aggregate = aggregates->items[i];
        for (size_t row = 0; aggregate->args.count && row < tuples.count; row++) {
            int64_t word = (int64_t)tuples.words[row * tuples.width + column];
            uint32_t scale = word & TALLY_MISSING;
            values[row] = scale == TALLY_MISSING ? value_missing()
                                                 : value_decimal(word >> TALLY_SCALE_BITS, scale);
        }
        aggregate_update(aggregate->op,
                         (struct states){adder->states, group->offsets[i], group->state_bytes, ids},
                         aggregate->args.count ? values : NULL, (uint32_t)tuples.count,
                         &adder->kept);
        column += aggregate->args.count;
    }
    return last;
}

static int put_out(struct adder *adder, size_t place)
{
    const struct group *group = adder->group;
    const char *states = adder->states + place * group->state_bytes;
    struct arena *arena = &adder->stream.rows.arena;
    struct value key = {.units = (int64_t)adder->keys[place], .tag = group->tally.key_tag};
    if (key.type == VALUE_TEXT) {
        char *digits = arena_alloc(arena, VARINT_MAX_BYTES * 2);
        if (!digits)
            return error_no_memory(&adder->task->error);
        key = value_of_bytes(VALUE_TEXT, text_between(digits, decimal_format(digits, key.units, 0)),
                             key.dialect);
    }
    if (group->tally.makes_records) {
        group_append_record(group, &key, states, &adder->task->bytes, arena);
        arena_reset(arena);
        return 0;
    }
    struct value *cells = row_buffer_next(&adder->stream.rows);
    const struct expr_list *aggregates = &group->shuffle.stage->aggregates;
    cells[0] = key;
    for (uint32_t i = 0; i < aggregates->count; i++)
        if (!aggregate_finish(aggregates->items[i]->op, states + group->offsets[i], arena,
                              &cells[1 + i]))
            cells[1 + i] = group_overflow(aggregates->items[i], arena);
    return row_stream_keep(&adder->stream, (struct origin){0});
}

static int add_all(struct adder *adder, struct tuples all)
{
    size_t state_bytes = adder->group->state_bytes;
    int status = 0;
    adder->keys[0] = all.words[0];
    for (size_t done = 0; done < all.count && status == 0; done += BATCH_ROWS) {
        size_t last = add_up(adder, (struct tuples){all.words + done * all.width,
                                                    MIN(all.count - done, BATCH_ROWS), all.width});
        for (size_t place = 0; place < last && status == 0; place++)
            status = put_out(adder, place);
        adder->keys[0] = adder->keys[last];
        memmove(adder->states, adder->states + last * state_bytes, state_bytes);
    }
    status = status ? status : put_out(adder, 0);
    if (adder->kept.failed || adder->stream.rows.arena.failed)
        return error_no_memory(&adder->task->error);
    if (status)
        return status;
    return adder->group->tally.makes_records ? task_seal_records(adder->task)
                                             : row_stream_flush(&adder->stream);
}

static int read_range(struct row_source *source, struct task *task)
{
    struct adder adder = {.group = group_of(source), .task = task};
    SCOPED_BUFFER range = {0};
    gather(adder.group, task->index, &range);
    struct tuples all =
        tuples_of(adder.group, buffer_reserve(&range, range.size) ? range.data : NULL, range.size);
    if (range.failed || !all.count)
        return buffer_check(&range, &task->error);
    tuples_sort(all, all.words + all.count * all.width);
    adder.states = arena_zeroed(&adder.kept, (BATCH_ROWS + 1) * adder.group->state_bytes);
    int status = row_stream_init(&adder.stream, task, adder.group->shuffle.width);
    if (status == 0)
        status = adder.states ? add_all(&adder, all) : error_no_memory(&task->error);
    row_stream_free(&adder.stream);
    arena_free(&adder.kept);
    return status;
}

static int open_source(struct group *group, bool makes_records, struct error *err)
{
    group->tally.makes_records = makes_records;
    group->tally.source = (struct row_source){.next = next_range,
                                              .run = read_range,
                                              .first_slot = group->shuffle.source.base.first_slot,
                                              .columns = group->shuffle.columns};
    return cut_ranges(group, err);
}

static int collect(struct row_source *source, struct task *task, struct error *err)
{
    return sorter_extend(&group_of(source)->shuffle.sorter, &task->blocks, task->index == 0, err);
}

static int move_to_sorter(struct group *group, struct error *err)
{
    struct tally *tally = &group->tally;
    struct context *context = group->shuffle.sorter.context;
    if (!tally->bytes)
        return 0;
    int status = open_source(group, true, err);
    tally->source.commit = collect;
    if (status == 0)
        status =
            pipeline_run(&(struct pipeline){.context = context, .source = &tally->source}, err);
    block_list_free(context, &tally->chunks);
    tally->bytes = tally->chunk_count = 0;
    return status < 0 ? status : sorter_tidy(&group->shuffle.sorter, err);
}

int tally_commit(struct group *group, struct task *task, struct error *err)
{
    struct tally *tally = &group->tally;
    const struct engine *engine = group->shuffle.sorter.context->engine;
    if (task->tallies.first && task->tally_tag != tally->key_tag && move_to_sorter(group, err) < 0)
        return error_status(err);
    for (struct spill_block *chunk; (chunk = block_list_take(&task->tallies));) {
        block_list_add(&tally->chunks, chunk);
        tally->key_tag = task->tally_tag;
        tally->bytes += chunk->size;
        tally->chunk_count++;
    }
    /* Rows of one group must reach the sorter in their order. */
    bool may_meet =
        task->blocks.first && (!task->only_tallies_numbers || task->tally_tag != tally->key_tag);
    bool is_large = tally->bytes > engine->held_limit / 3 ||
                    engine->held_bytes > engine->held_limit || tally->chunk_count >= MOST_CHUNKS;
    return may_meet || is_large ? move_to_sorter(group, err) : 0;
}

int tally_drain(struct group *group, struct row_source **out, struct error *err)
{
    if (group->shuffle.sorter.runs.size || !group->tally.bytes)
        return move_to_sorter(group, err);
    *out = &group->tally.source;
    return open_source(group, false, err);
}

void tally_free(struct group *group)
{
    block_list_free(group->shuffle.sorter.context, &group->tally.chunks);
    buffer_free(&group->tally.bounds);
}
