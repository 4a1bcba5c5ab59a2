#include "engine/exec/sort/merge.h"

#include <stdlib.h>

static const uint128 EXHAUSTED = ~(uint128)0;

enum { FEW_RUNS = 4 };

struct merge_source {
    const char *record; /* NULL once exhausted */
    const char *end;    /* of the bytes at hand */
    const struct spill_block *block;
    size_t block_offset; /* that `end` stands for */
    struct buffer window;
};

static uint128 key_prefix(struct text key)
{
    return (uint128)key_word(key, 0) << 64 | key_word(key, 8);
}

static size_t bytes_at_hand(const struct merge_source *source)
{
    return (size_t)(source->end - source->record);
}

static bool is_whole(const struct merge_source *source)
{
    return bytes_at_hand(source) >= RECORD_HEADER_BYTES &&
           bytes_at_hand(source) >= record_size(source->record);
}

/* Of a large record only the key is read until its turn, so that many runs take little memory. */
static size_t bytes_needed(const struct merge *merge, const struct merge_source *source)
{
    size_t at_hand = bytes_at_hand(source);
    size_t size = at_hand < RECORD_HEADER_BYTES ? RECORD_HEADER_BYTES
                  : record_size(source->record) > merge->read_bytes
                      ? RECORD_HEADER_BYTES + record_key(source->record).size
                      : record_size(source->record);
    return size > at_hand ? size - at_hand : 0;
}

/* Keeps the part of a record that is at hand, and reads on from the spill file. */
static int read_more(struct merge *merge, struct merge_source *source)
{
    struct buffer *window = &source->window;
    size_t size = MIN(MAX(bytes_needed(merge, source), merge->read_bytes),
                      source->block->size - source->block_offset);
    window->size = bytes_at_hand(source);
    if (window->size)
        memmove(window->data, source->record, window->size);
    char *room = buffer_reserve(window, size);
    if (!room)
        return error_no_memory(&merge->task->error);
    source->record = window->data;
    source->end = room + size;
    source->block_offset += size;
    return spill_block_read(source->block, source->block_offset - size, size, room,
                            &merge->task->error);
}

/* Brings the next record, or its key, into memory; or marks the source exhausted. */
static void refill(struct merge *merge, struct merge_source *source)
{
    while (bytes_needed(merge, source)) {
        if (source->block_offset == source->block->size) {
            source->block = source->block->next;
            source->block_offset = 0;
        }
        if (!source->block || (!source->block->data && read_more(merge, source) < 0)) {
            source->record = NULL;
            return;
        }
        if (source->block->data) {
            source->record = source->block->data + source->block_offset;
            source->end = source->block->data + source->block->size;
            source->block_offset = source->block->size;
        }
    }
    merge->has_parts |= !is_whole(source);
}

static inline void advance(struct merge *merge, struct merge_source *source)
{
    size_t size = record_size(source->record);
    if (UNLIKELY(merge->has_parts) && size > bytes_at_hand(source)) {
        source->block_offset += size - bytes_at_hand(source);
        size = bytes_at_hand(source);
    }
    source->record += size;
    __builtin_prefetch(source->record + 2048);
    __builtin_prefetch(source->record + 2048 + 64);
    if (UNLIKELY(!is_whole(source)))
        refill(merge, source);
}

/* How many of the run's boundary keys are below the bound. */
static size_t count_below(const struct sorted_run *run, const struct boundary_key *bound)
{
    const struct boundary_key *boundaries = BUFFER_ITEMS(&run->boundary_keys, struct boundary_key);
    size_t below = 0;
    for (size_t end = BUFFER_COUNT(&run->boundary_keys, struct boundary_key); below < end;) {
        size_t middle = below + (end - below) / 2;
        if (!bound ||
            text_compare(boundary_key_text(&boundaries[middle]), boundary_key_text(bound)) < 0)
            below = middle + 1;
        else
            end = middle;
    }
    return below;
}

static inline bool is_below(const char *record, const struct boundary_key *bound)
{
    struct text key = record_key(record);
    uint64_t own = key_word(key, 0), other = key_word(boundary_key_text(bound), 0);
    return own != other ? own < other : text_compare(key, boundary_key_text(bound)) < 0;
}

static void seek(struct merge *merge, struct merge_source *source, const struct sorted_run *run,
                 const struct boundary_key *lower)
{
    const struct boundary_key *boundaries = BUFFER_ITEMS(&run->boundary_keys, struct boundary_key);
    size_t before = lower ? count_below(run, lower) : 0;
    source->block = before ? boundaries[before - 1].block : run->blocks.first;
    source->block_offset = before ? boundaries[before - 1].offset : 0;
    if (!source->block)
        return;
    refill(merge, source);
    while (lower && source->record && is_below(source->record, lower))
        advance(merge, source);
}

static bool is_worth_listing(const struct merge *merge, const struct sorted_run *runs,
                             struct key_range range)
{
    uint64_t bytes = 0;
    for (const struct sorted_run *run = runs; run < runs + merge->count; run++) {
        size_t within =
            count_below(run, range.upper) - (range.lower ? count_below(run, range.lower) : 0);
        if (run->held_bytes < run->size)
            return false;
        bytes +=
            run->size * within / MAX(BUFFER_COUNT(&run->boundary_keys, struct boundary_key), 1);
    }
    return merge->count > FEW_RUNS && bytes <= 4 * task_block_bytes(merge->task);
}

static void list_range(struct merge *merge, const struct sorted_run *runs)
{
    for (uint32_t place = 0; place < merge->count; place++) {
        struct merge_source *source = &merge->sources[place];
        /* Up to the last boundary key below the upper bound, no record needs comparing with it. */
        size_t below = count_below(&runs[place], merge->upper);
        const struct boundary_key *last =
            BUFFER_ITEMS(&runs[place].boundary_keys, struct boundary_key) + below - !!below;
        bool is_sure =
            below && source->record &&
            (source->block->first_boundary < last->block->first_boundary ||
             (source->block == last->block && source->record < last->block->data + last->offset));
        for (; source->record; advance(merge, source)) {
            is_sure = is_sure && source->record != last->block->data + last->offset;
            if (!is_sure && merge->upper && !is_below(source->record, merge->upper))
                break;
            struct sort_ref ref = sort_ref_of(source->record);
            buffer_append(&merge->refs, &ref, sizeof ref);
        }
    }
    if (!sort_refs(&merge->refs)) {
        error_no_memory(&merge->task->error);
        return;
    }
    merge->next_ref = BUFFER_ITEMS(&merge->refs, struct sort_ref);
    merge->end_ref = merge->next_ref + BUFFER_COUNT(&merge->refs, struct sort_ref);
    merge_next(merge);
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

static const char *read_whole(struct merge *merge, const struct merge_source *source)
{
    size_t size = record_size(source->record), at_hand = bytes_at_hand(source);
    char *room = buffer_reserve(&merge->whole, size);
    int status = room
                     ? spill_block_read(source->block, source->block_offset, size - at_hand,
                                        mempcpy(room, source->record, at_hand), &merge->task->error)
                     : error_no_memory(&merge->task->error);
    return status < 0 ? NULL : room;
}

static inline void announce(struct merge *merge, uint32_t winner)
{
    merge->losers[0] = winner;
    merge->record = UNLIKELY(merge->task->error.code) ? NULL : merge->sources[winner].record;
    if (UNLIKELY(merge->prefixes[winner] >= merge->upper_prefix) && merge->record && merge->upper &&
        text_compare(record_key(merge->record), boundary_key_text(merge->upper)) >= 0)
        merge->record = NULL;
    if (UNLIKELY(merge->has_parts) && merge->record && !is_whole(&merge->sources[winner]))
        merge->record = read_whole(merge, &merge->sources[winner]);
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
    if (is_worth_listing(merge, runs, range))
        list_range(merge, runs);
    else
        announce(merge, play(merge, 1));
}

void merge_next_by_tree(struct merge *merge)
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
    block->first_boundary = (uint32_t)BUFFER_COUNT(&run->boundary_keys, struct boundary_key);
    buffer_append_text(&run->boundary_keys, buffer_text(&block->boundary_keys));
    buffer_free(&block->boundary_keys);
    run->size += block->size;
    run->longest_key = MAX(run->longest_key, block->longest_key);
    run->held_bytes += block->data ? block->size : 0;
    block_list_add(&run->blocks, block);
}

void sorted_run_take(struct sorted_run *run, struct block_list *blocks)
{
    do
        sorted_run_add(run, block_list_take(blocks));
    while (blocks->first && blocks->first->continues_run);
}

void sorted_run_free(struct context *context, struct sorted_run *run)
{
    block_list_free(context, &run->blocks);
    buffer_free(&run->boundary_keys);
}

bool merge_is_in_memory(const struct merge *merge)
{
    return merge->next_ref || merge->sources[merge->losers[0]].block->data;
}

void merge_close(struct merge *merge)
{
    for (uint32_t place = 0; place < merge->count; place++)
        buffer_free(&merge->sources[place].window);
    free(merge->sources);
    free(merge->prefixes);
    free(merge->losers);
    buffer_free(&merge->refs);
    buffer_free(&merge->whole);
}
