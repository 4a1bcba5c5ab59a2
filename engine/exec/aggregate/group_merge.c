/* The merging half of grouping: brings together what the tasks found for each group. */
#include "engine/exec/aggregate/group.h"

/* Merges the records of the group that the merge is at, but not its followers. Sets its key values.
 */
static char *merge_states(const struct group *group, struct merge *merge, struct buffer *key,
                          struct value *key_values, struct arena *arena)
{
    const struct stage *stage = group->shuffle.stage;
    char *states = arena_zeroed(arena, group->state_bytes);
    if (merge->record)
        merge_copy_key(merge, key);
    if (!states || key->failed) {
        error_no_memory(&merge->task->error);
        merge->record = NULL;
        return NULL;
    }
    for (bool first = true; merge_at_key(merge, key); merge_next(merge), first = false) {
        const char *from = record_payload(merge->record).data;
        for (uint32_t i = 0; i < stage->keys.count; i++) {
            struct value value = value_decode(&from);
            if (first)
                key_values[i] = value_copy(value, arena);
        }
        for (uint32_t i = 0; i < stage->aggregates.count; i++)
            aggregate_merge(stage->aggregates.items[i]->op, states + group->offsets[i], &from,
                            arena);
    }
    return states;
}

/* Merges the followers that hold one value. Returns how often it occurs. */
static uint64_t merge_repeats(struct merge *merge, struct buffer *key, struct value *value,
                              struct arena *arena)
{
    uint64_t repeats = 0;
    merge_copy_key(merge, key);
    do {
        const char *from = record_payload(merge->record).data;
        uint64_t more = varint_take(&from);
        if (!repeats)
            *value = value_copy(value_decode(&from), arena);
        repeats += more;
        merge_next(merge);
    } while (merge_at_key(merge, key));
    arena->failed |= key->failed;
    return repeats;
}

static void fold_one(const struct group *group, struct merge *merge, struct buffer *key,
                     struct buffer *out)
{
    struct arena *arena = &merge->task->scratch;
    uint32_t key_count = group->shuffle.stage->keys.count;
    bool follows = record_follows(merge->record);
    struct value *values = ARENA_NEW(arena, struct value, key_count + 1);
    if (!values) {
        merge->record = NULL;
        return;
    }
    uint64_t repeats = follows ? merge_repeats(merge, key, values, arena) : 0;
    const char *states = follows ? NULL : merge_states(group, merge, key, values, arena);
    size_t at = record_begin(out);
    buffer_append_text(out, buffer_text(key));
    record_end_key(out, at, follows);
    if (follows)
        buffer_append_varint(out, repeats);
    for (uint32_t i = 0; i < (follows ? 1 : key_count); i++)
        value_append(out, values[i]);
    if (states)
        group_encode_states(group, states, out);
    record_end(out, at);
}

void group_fold(void *owner, struct merge *merge, struct buffer *out)
{
    SCOPED_BUFFER key = {0};
    while (merge->record && out->size < task_block_bytes(merge->task)) {
        fold_one(owner, merge, &key, out);
        arena_reset(&merge->task->scratch);
    }
}

static bool is_follower_for(const struct merge *merge, size_t group_key_size, uint32_t aggregate)
{
    char tag[GROUP_TAG_BYTES];
    group_tag_put(tag, aggregate);
    return merge->record && record_follows(merge->record) &&
           !memcmp(record_key(merge->record).data + group_key_size, tag, sizeof tag);
}

/* `result` comes in as the number of values. */
static bool finish_holistic(const struct expr *aggregate, uint32_t place, struct merge *merge,
                            struct buffer *key, size_t group_key_size, struct arena *arena,
                            struct value *result)
{
    struct arena *scratch = &merge->task->scratch, mark = *scratch;
    struct quantile quantile = {0};
    int64_t distinct = 0;
    if (aggregate->op != OP_COUNT_DISTINCT)
        quantile_begin(&quantile, aggregate->value, (uint64_t)result->units);
    for (; is_follower_for(merge, group_key_size, place); distinct++) {
        struct value value;
        uint64_t repeats = merge_repeats(merge, key, &value, scratch);
        quantile_pass(&quantile, value, repeats, arena);
        arena_rewind(scratch, &mark);
    }
    *result = value_integer(distinct);
    return aggregate->op == OP_COUNT_DISTINCT || quantile_finish(&quantile, arena, result);
}

struct value group_overflow(const struct expr *aggregate, struct arena *arena)
{
    const char *message =
        arena_printf(arena, TOO_MANY_DIGITS " in %s", excerpt_of(aggregate->source).text);
    return message ? value_of_bytes(VALUE_FAILED, text_of(message), 0) : value_missing();
}

static int finish_group(const struct group *group, struct merge *merge, struct buffer *key,
                        struct row_stream *stream)
{
    const struct stage *stage = group->shuffle.stage;
    struct arena *arena = &stream->rows.arena;
    struct value *cells = row_buffer_next(&stream->rows);
    const char *states = merge_states(group, merge, key, cells, arena);
    if (!states)
        return -ENOMEM;
    size_t key_size = key->size;
    for (uint32_t i = 0; i < stage->aggregates.count; i++) {
        const struct expr *aggregate = stage->aggregates.items[i];
        struct value *result = &cells[stage->keys.count + i];
        bool fits = aggregate_finish(aggregate->op, states + group->offsets[i], arena, result);
        if (op_is_holistic(aggregate->op))
            fits = finish_holistic(aggregate, i, merge, key, key_size, arena, result);
        if (!fits)
            *result = group_overflow(aggregate, arena);
    }
    return row_stream_keep(stream, (struct origin){0});
}

int group_read(struct sorted_source *source, struct merge *merge)
{
    const struct group *group = source->owner;
    SCOPED_BUFFER key = {0};
    SCOPED_ROW_STREAM stream;
    int status = row_stream_init(&stream, merge->task, group->shuffle.width);
    /* With no by:, even no rows make one group. */
    if (status == 0 && !merge->record && !group->shuffle.stage->keys.count)
        status = finish_group(group, merge, &key, &stream);
    while (status == 0 && merge->record)
        status = finish_group(group, merge, &key, &stream);
    return status ? status : row_stream_flush(&stream);
}
