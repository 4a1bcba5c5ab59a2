#include "engine/exec/sort/records.h"

#include <stdlib.h>

enum { FETCHED_AHEAD = 16, INSERTION_SORT_MAX = 24, RADIX_MAX_BITS = 11 };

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
        __builtin_prefetch(refs[MIN(i + FETCHED_AHEAD, count - 1)].record + RECORD_HEADER_BYTES +
                           depth);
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

bool sort_refs(struct buffer *list)
{
    size_t count = BUFFER_COUNT(list, struct sort_ref);
    if (list->failed || !buffer_reserve(list, list->size))
        return false;
    radix_sort(BUFFER_ITEMS(list, struct sort_ref), BUFFER_ITEMS(list, struct sort_ref) + count,
               count, 0);
    return true;
}

static int sort_list(const struct buffer *records, struct buffer *list, struct error *err)
{
    size_t likely = records->size ? records->size / record_size(records->data) : 0;
    buffer_reserve(list, likely * sizeof(struct sort_ref) * 9 / 4);
    for (size_t at = 0; at < records->size && !records->failed;
         at += record_size(records->data + at)) {
        struct sort_ref ref = sort_ref_of(records->data + at);
        __builtin_prefetch(records->data + at + 1024);
        buffer_append(list, &ref, sizeof ref);
    }
    return !records->failed && sort_refs(list) ? 0 : error_no_memory(err);
}

/* Copies records until there are `most` bytes of them. Returns the next one. */
static const struct sort_ref *copy_records(const struct sort_ref *ref, const struct sort_ref *end,
                                           size_t most, struct buffer *out)
{
    for (; ref < end && out->size < most; ref++) {
        const char *later = ref[MIN(FETCHED_AHEAD, end - ref - 1)].record;
        size_t size = record_size(ref->record);
        char *to = buffer_reserve(out, size);
        if (!to)
            return end;
        __builtin_prefetch(later);
        __builtin_prefetch(later + MIN(size, 128));
        __builtin_prefetch(later + MIN(size, 128) / 2);
        buffer_commit(out, copy_in_lines(to, ref->record, size));
    }
    return ref;
}

int records_sort(struct buffer *records, uint64_t limit, struct text *last, struct error *err)
{
    SCOPED_BUFFER list = {0};
    SCOPED_BUFFER sorted = {0};
    if (sort_list(records, &list, err) < 0)
        return error_status(err);
    const struct sort_ref *refs = BUFFER_ITEMS(&list, struct sort_ref);
    size_t count = MIN(BUFFER_COUNT(&list, struct sort_ref), limit);
    buffer_reserve(&sorted, records->size);
    copy_records(refs, refs + count, SIZE_MAX, &sorted);
    if (buffer_check(&sorted, err) < 0)
        return error_status(err);
    if (count)
        *last = record_key(sorted.data + sorted.size - record_size(refs[count - 1].record));
    struct buffer unsorted = *records;
    *records = sorted;
    sorted = unsorted;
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
    SCOPED_BUFFER list = {0};
    SCOPED_BUFFER sorted = {0};
    if (records->size < MAX(least, 1))
        return task_expect(task, least);
    if (sort_list(records, &list, &task->error) < 0)
        return error_status(&task->error);
    const struct sort_ref *first = BUFFER_ITEMS(&list, struct sort_ref),
                          *end = first + BUFFER_COUNT(&list, struct sort_ref);
    size_t most = MIN(run_block_bytes(task), records->size);
    for (const struct sort_ref *ref = first; ref < end;) {
        bool continues_run = ref > first;
        buffer_reserve(&sorted, most + 256);
        ref = copy_records(ref, end, most, &sorted);
        if (records_seal(task_context(task), &sorted, boundary_spacing(task, records->size), false,
                         &task->blocks, &task->error) < 0)
            return error_status(&task->error);
        task->blocks.last->continues_run = continues_run;
    }
    records->size = 0;
    return 0;
}

int task_seal_records(struct task *task)
{
    struct buffer *records = &task->bytes;
    return records_seal(task_context(task), records, boundary_spacing(task, records->size), false,
                        &task->blocks, &task->error);
}
