#include "engine/exec/sort/merge.h"

#include <stdlib.h>

static const uint128 EXHAUSTED = ~(uint128)0;

struct merge_source {
    const char *record; /* NULL once exhausted */
    const char *end;    /* of the bytes at hand */
    const struct spill_block *block;
    size_t spill_block_offset; /* that `end` stands for */
    struct buffer window;
};

static uint128 key_prefix(struct text key)
{
    return (uint128)key_word(key, 0) << 64 | key_word(key, 8);
}

static size_t bytes_needed(const struct merge_source *source)
{
    size_t at_hand = (size_t)(source->end - source->record);
    size_t size = at_hand < RECORD_HEADER_BYTES ? RECORD_HEADER_BYTES : record_size(source->record);
    return size > at_hand ? size - at_hand : 0;
}

/* Keeps the part of a record that is at hand, and reads on from the spill file. */
static int read_more(struct merge *merge, struct merge_source *source)
{
    struct buffer *window = &source->window;
    size_t size = MIN(MAX(bytes_needed(source), merge->read_bytes),
                      source->block->size - source->spill_block_offset);
    window->size = (size_t)(source->end - source->record);
    if (window->size)
        memmove(window->data, source->record, window->size);
    char *room = buffer_reserve(window, size);
    if (!room)
        return error_no_memory(&merge->task->error);
    source->record = window->data;
    source->end = room + size;
    source->spill_block_offset += size;
    return spill_block_read(task_context(merge->task), source->block,
                            source->spill_block_offset - size, size, room, &merge->task->error);
}

/* Makes the next record whole in memory, or boundary keys the source exhausted. */
static void refill(struct merge *merge, struct merge_source *source)
{
    while (bytes_needed(source)) {
        if (source->spill_block_offset == source->block->size) {
            source->block = source->block->next;
            source->spill_block_offset = 0;
        }
        if (!source->block || (!source->block->data && read_more(merge, source) < 0)) {
            source->record = NULL;
            return;
        }
        if (source->block->data) {
            source->record = source->block->data + source->spill_block_offset;
            source->end = source->block->data + source->block->size;
            source->spill_block_offset = source->block->size;
        }
    }
}

static inline void advance(struct merge *merge, struct merge_source *source)
{
    source->record += record_size(source->record);
    __builtin_prefetch(source->record + 256);
    if (UNLIKELY(bytes_needed(source)))
        refill(merge, source);
}

static void seek(struct merge *merge, struct merge_source *source, const struct sorted_run *run,
                 const struct boundary_key *lower)
{
    const struct boundary_key *boundary_keys =
        BUFFER_ITEMS(&run->boundary_keys, struct boundary_key);
    size_t before = 0;
    for (size_t end = lower ? BUFFER_COUNT(&run->boundary_keys, struct boundary_key) : 0;
         before < end;) {
        size_t middle = before + (end - before) / 2;
        if (text_compare(boundary_key_text(&boundary_keys[middle]), boundary_key_text(lower)) < 0)
            before = middle + 1;
        else
            end = middle;
    }
    source->block = before ? boundary_keys[before - 1].block : run->blocks.first;
    source->spill_block_offset = before ? boundary_keys[before - 1].offset : 0;
    if (!source->block)
        return;
    refill(merge, source);
    while (lower && source->record &&
           text_compare(record_key(source->record), boundary_key_text(lower)) < 0)
        advance(merge, source);
}

static inline void note_prefix(struct merge *merge, uint32_t place)
{
    const char *record = merge->sources[place].record;
    merge->prefixes[place] = LIKELY(record) ? key_prefix(record_key(record)) : EXHAUSTED;
}

static bool wins_tie(const struct merge *merge, uint32_t a, uint32_t b)
{
    const char *first = merge->sources[a].record, *second = merge->sources[b].record;
    if (!first || !second)
        return first != NULL;
    struct text x = record_key(first), y = record_key(second);
    int order = MAX(x.size, y.size) <= sizeof(uint128) ? 0 : text_compare(x, y);
    return order ? order < 0 : a < b;
}

static inline bool wins(const struct merge *merge, uint32_t a, uint32_t b)
{
    uint128 x = merge->prefixes[a], y = merge->prefixes[b];
    return UNLIKELY(x == y) ? wins_tie(merge, a, b) : x < y;
}

static uint32_t play(struct merge *merge, uint32_t node)
{
    if (node >= merge->count)
        return node - merge->count;
    uint32_t a = play(merge, node * 2), b = play(merge, node * 2 + 1);
    merge->losers[node] = wins(merge, a, b) ? b : a;
    return a ^ b ^ merge->losers[node];
}

static inline void announce(struct merge *merge, uint32_t winner)
{
    merge->losers[0] = winner;
    merge->record = UNLIKELY(merge->task->error.code) ? NULL : merge->sources[winner].record;
    if (UNLIKELY(merge->prefixes[winner] >= merge->upper_prefix) && merge->record && merge->upper &&
        text_compare(record_key(merge->record), boundary_key_text(merge->upper)) >= 0)
        merge->record = NULL;
}

void merge_open(struct merge *merge, struct task *task, const struct sorted_run *runs,
                uint32_t count, struct key_range range)
{
    *merge = (struct merge){.task = task, .upper = range.upper};
    if (!count)
        return;
    merge->upper_prefix = range.upper ? key_prefix(boundary_key_text(range.upper)) : EXHAUSTED;
    merge->read_bytes = MAX(8 * KIB, MIN(task_block_bytes(task) / count, 128 * KIB));
    merge->sources = calloc(count, sizeof *merge->sources);
    merge->prefixes = calloc(count, sizeof *merge->prefixes);
    merge->losers = calloc(count, sizeof *merge->losers);
    if (!merge->sources || !merge->prefixes || !merge->losers) {
        error_no_memory(&task->error);
        return;
    }
    merge->count = count;
    for (uint32_t place = 0; place < count; place++) {
        seek(merge, &merge->sources[place], &runs[place], range.lower);
        note_prefix(merge, place);
    }
    announce(merge, play(merge, 1));
}

void merge_next(struct merge *merge)
{
    uint32_t winner = merge->losers[0];
    advance(merge, &merge->sources[winner]);
    note_prefix(merge, winner);
    for (uint32_t node = (winner + merge->count) / 2; node; node /= 2) {
        /* Who wins is a coin toss, so it must not be a branch. */
        uint32_t rival = merge->losers[node];
        uint32_t swap = (rival ^ winner) & -(uint32_t)wins(merge, rival, winner);
        merge->losers[node] = rival ^ swap;
        winner ^= swap;
    }
    announce(merge, winner);
}

void sorted_run_add(struct sorted_run *run, struct spill_block *block)
{
    struct boundary_key *boundary_keys = BUFFER_ITEMS(&block->boundary_keys, struct boundary_key);
    for (size_t i = 0; i < BUFFER_COUNT(&block->boundary_keys, struct boundary_key); i++)
        boundary_keys[i].block = block;
    buffer_append_text(&run->boundary_keys, buffer_text(&block->boundary_keys));
    buffer_free(&block->boundary_keys);
    run->size += block->size;
    run->held_bytes += block->data ? block->size : 0;
    block_list_add(&run->blocks, block);
}

void sorted_run_free(struct context *context, struct sorted_run *run)
{
    block_list_free(context, &run->blocks);
    buffer_free(&run->boundary_keys);
}

bool merge_is_in_memory(const struct merge *merge)
{
    return merge->sources[merge->losers[0]].block->data;
}

void merge_close(struct merge *merge)
{
    for (uint32_t place = 0; place < merge->count; place++)
        buffer_free(&merge->sources[place].window);
    free(merge->sources);
    free(merge->prefixes);
    free(merge->losers);
}
