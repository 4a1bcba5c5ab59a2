#include "engine/exec/sort/records.h"

#include <stdlib.h>

enum { INSERTION_SORT_MAX = 24, RADIX_MAX_BITS = 11, BOUNDARIES_PER_BLOCK = 256 };

struct sort_ref {
    uint64_t word; /* of the key, at the depth being sorted */
    const char *record;
};

static void insertion_sort(struct sort_ref *refs, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct sort_ref moved = refs[i];
        size_t at = i;
        for (; at && refs[at - 1].word >= moved.word; at--) {
            if (refs[at - 1].word == moved.word &&
                text_compare(record_key(refs[at - 1].record), record_key(moved.record)) <= 0)
                break;
            refs[at] = refs[at - 1];
        }
        refs[at] = moved;
    }
}

/* False if no key reaches that depth. */
static bool load_words(struct sort_ref *refs, size_t count, size_t depth)
{
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        struct text key = record_key(refs[i].record);
        refs[i].word = key_word(key, depth);
        any |= key.size > depth;
    }
    return any;
}

/* Radix sort from the top bits that differ. The largest bucket is looped on, to bound the depth. */
static void radix_sort(struct sort_ref *refs, struct sort_ref *spare, size_t count, size_t depth)
{
    while (count > INSERTION_SORT_MAX) {
        uint64_t low = UINT64_MAX, high = 0;
        for (size_t i = 0; i < count; i++) {
            low = MIN(low, refs[i].word);
            high = MAX(high, refs[i].word);
        }
        if (low == high) {
            if (!load_words(refs, count, depth += 8))
                return;
            continue;
        }
        int bits = MIN(RADIX_MAX_BITS, 64 - __builtin_clzll(count));
        int shift = MAX(0, 64 - __builtin_clzll(high - low) - bits);
        size_t buckets = (size_t)((high - low) >> shift) + 1, largest = 0, largest_count = 0;
        uint32_t ends[(1 << RADIX_MAX_BITS) + 1];
        memset(ends, 0, (buckets + 1) * sizeof *ends);
        for (size_t i = 0; i < count; i++)
            ends[((refs[i].word - low) >> shift) + 1]++;
        for (size_t bucket = 1; bucket <= buckets; bucket++) {
            if (ends[bucket] > largest_count) {
                largest = ends[bucket - 1];
                largest_count = ends[bucket];
            }
            ends[bucket] += ends[bucket - 1];
        }
        for (size_t i = 0; i < count; i++)
            spare[ends[(refs[i].word - low) >> shift]++] = refs[i];
        memcpy(refs, spare, count * sizeof *refs);
        for (size_t bucket = 0, begin = 0; bucket < buckets; begin = ends[bucket++])
            if (ends[bucket] - begin > 1 && begin != largest)
                radix_sort(refs + begin, spare, ends[bucket] - begin, depth);
        refs += largest;
        count = largest_count;
    }
    insertion_sort(refs, count);
}

int records_sort(struct buffer *records, uint64_t limit, struct text *last, struct error *err)
{
    SCOPED_BUFFER list = {0};
    struct buffer sorted = {0};
    for (size_t at = 0; at < records->size && !records->failed;) {
        const char *record = records->data + at;
        buffer_append(&list, &(struct sort_ref){key_word(record_key(record), 0), record},
                      sizeof(struct sort_ref));
        at += record_size(record);
    }
    size_t count = BUFFER_COUNT(&list, struct sort_ref);
    if (records->failed || !buffer_reserve(&list, list.size) || list.failed ||
        !buffer_reserve(&sorted, records->size))
        return error_no_memory(err);
    struct sort_ref *refs = BUFFER_ITEMS(&list, struct sort_ref);
    radix_sort(refs, refs + count, count, 0);
    char *to = sorted.data;
    for (size_t i = 0; i < MIN(count, limit); i++) {
        __builtin_prefetch(refs[MIN(i + 12, count - 1)].record);
        char *record = to;
        to = copy_with_slack(to, refs[i].record, record_size(refs[i].record));
        *last = record_key(record);
    }
    buffer_commit(&sorted, to);
    buffer_free(records);
    *records = sorted;
    return 0;
}

int records_seal(struct context *context, struct buffer *sorted, size_t spacing, bool must_spill,
                 struct block_list *blocks, struct error *err)
{
    SCOPED_BUFFER boundary_keys = {0};
    for (size_t at = 0, next_boundary_key = 0; at < sorted->size && !sorted->failed;) {
        const char *record = sorted->data + at;
        if (at >= next_boundary_key) {
            struct text key = record_key(record);
            struct boundary_key boundary = {.key_size = (uint8_t)MIN(key.size, BOUNDARY_KEY_BYTES),
                                            .offset = at};
            memcpy(boundary.key, key.data, boundary.key_size);
            buffer_append(&boundary_keys, &boundary, sizeof boundary);
            next_boundary_key = at + spacing;
        }
        at += record_size(record);
    }
    if (buffer_check(&boundary_keys, err) < 0 ||
        spill_block_seal(context, sorted, must_spill, blocks, err) < 0)
        return error_status(err);
    blocks->last->boundary_keys = boundary_keys;
    boundary_keys = (struct buffer){0};
    return 0;
}

int task_seal_sorted(struct task *task, size_t least)
{
    struct buffer *records = &task->bytes;
    if (records->size < MAX(least, 1))
        return task_expect(task, least);
    if (records_sort(records, NO_LIMIT, &(struct text){0}, &task->error) < 0)
        return error_status(&task->error);
    return task_seal_records(task);
}

int task_seal_records(struct task *task)
{
    struct buffer *records = &task->bytes;
    size_t spacing = MAX(records->size, task_block_bytes(task) / 4) / BOUNDARIES_PER_BLOCK;
    return records_seal(task_context(task), records, spacing, false, &task->blocks, &task->error);
}
