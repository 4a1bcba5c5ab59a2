#include "engine/exec/sort/records.h"

#include <stdlib.h>

enum { FETCHED_AHEAD = 16, RANKED_BITS = 5, MOST_RANKED = 1 << RANKED_BITS, RADIX_MAX_BITS = 11 };

/* For keys that agree before `depth`. Neither is the start of the other, unless they are equal. */
static inline bool is_after(const char *record, const char *other, size_t depth)
{
    struct text a = record_key(record), b = record_key(other);
    for (size_t size = MIN(a.size, b.size); depth < size; depth += 8) {
        uint64_t x = load_u64(a.data + depth), y = load_u64(b.data + depth);
        if (x != y)
            return depth + (size_t)__builtin_ctzll(x ^ y) / 8 < size &&
                   __builtin_bswap64(x) > __builtin_bswap64(y);
    }
    return false;
}

static void insertion_sort(struct sort_ref *refs, size_t count, size_t depth)
{
    /* Ties are settled by their records, which may lie anywhere. */
    for (size_t i = 1; i < count; i++)
        if (refs[i].word == refs[i - 1].word)
            __builtin_prefetch(refs[i].record);
    for (size_t i = 1; i < count; i++) {
        struct sort_ref moved = refs[i];
        size_t at = i;
        for (; at && refs[at - 1].word >= moved.word; at--) {
            if (refs[at - 1].word == moved.word &&
                !is_after(refs[at - 1].record, moved.record, depth + 8))
                break;
            refs[at] = refs[at - 1];
        }
        refs[at] = moved;
    }
}

/*
 * Sorts a few refs, whose words lie within `span` of `low`. Counting the smaller ones puts each in
 * its place with no branch, but goes by the top bits only.
 */
ALWAYS_INLINE void rank_sort(const struct sort_ref *from, size_t count, uint64_t low, uint64_t span,
                             struct sort_ref *to)
{
    typedef int32_t lanes __attribute__((vector_size(sizeof(int32_t) * MOST_RANKED / 4)));
    union {
        lanes parts[4];
        int32_t each[MOST_RANKED];
    } keys = {0}, ranks = {0};
    int shift = MAX(0, 64 - __builtin_clzll(span | 1) - (31 - RANKED_BITS));
    for (size_t i = 0; i < count; i++)
        keys.each[i] = (int32_t)((from[i].word - low) >> shift << RANKED_BITS | i);
    for (size_t i = 0; i < count; i++)
        for (size_t part = 0; part < 4; part++)
            ranks.parts[part] -= keys.parts[part] > keys.each[i];
    for (size_t i = 0; i < count; i++)
        to[ranks.each[i]] = from[i];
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

/* The buckets that a pass has made of some refs. */
struct buckets {
    uint64_t low;
    int shift;
    size_t count;
    uint32_t starts[(1 << RADIX_MAX_BITS) + 2];
};

/* False, with nothing moved, if all the words are equal. */
KERNEL bool distribute(const struct sort_ref *restrict refs, size_t count,
                       struct sort_ref *restrict out, struct buckets *restrict buckets)
{
    uint64_t low = UINT64_MAX, high = 0;
    for (size_t i = 0; i < count; i++) {
        low = MIN(low, refs[i].word);
        high = MAX(high, refs[i].word);
    }
    if (low == high)
        return false;
    int bits = MIN(RADIX_MAX_BITS, 64 - __builtin_clzll(count));
    int shift = buckets->shift = MAX(0, 64 - __builtin_clzll(high - low) - bits);
    uint32_t *next = buckets->starts + 1;
    buckets->low = low;
    buckets->count = (size_t)((high - low) >> shift) + 1;
    memset(buckets->starts, 0, (buckets->count + 2) * sizeof *next);
    for (size_t i = 0; i < count; i++)
        next[((refs[i].word - low) >> shift) + 1]++;
    for (size_t bucket = 1; bucket < buckets->count; bucket++)
        next[bucket] += next[bucket - 1];
    for (size_t i = 0; i < count; i++)
        out[next[(refs[i].word - low) >> shift]++] = refs[i];
    return true;
}

/* Moves all buckets back, sorting the small ones, several at a time. Lists the large ones. */
KERNEL size_t sort_small_buckets(const struct buckets *buckets, const struct sort_ref *from,
                                 struct sort_ref *to, size_t depth, uint16_t *large)
{
    const uint32_t *starts = buckets->starts;
    size_t large_count = 0;
    for (size_t first = 0, end; first < buckets->count; first = end) {
        size_t begin = starts[first];
        for (end = first + 1; end < buckets->count && starts[end + 1] - begin <= MOST_RANKED;)
            end++;
        size_t count = starts[end] - begin;
        if (count <= MOST_RANKED) {
            rank_sort(from + begin, count, buckets->low + (first << buckets->shift),
                      ((end - first) << buckets->shift) - 1, to + begin);
            insertion_sort(to + begin, count, depth);
        } else {
            memcpy(to + begin, from + begin, count * sizeof *to);
            large[large_count++] = (uint16_t)first;
        }
    }
    return large_count;
}

/* Radix sort from the top bits that differ. A bucket of over half is looped on, to bound the depth.
 */
static void radix_sort(struct sort_ref *refs, struct sort_ref *spare, size_t count, size_t depth)
{
    struct buckets buckets;
    uint16_t large[1 << RADIX_MAX_BITS];
    while (count) {
        if (!distribute(refs, count, spare, &buckets)) {
            if (!load_words(refs, count, depth += 8))
                return;
            continue;
        }
        struct sort_ref *all = refs;
        size_t half = count / 2,
               large_count = sort_small_buckets(&buckets, spare, all, depth, large);
        count = 0;
        for (size_t i = 0; i < large_count; i++) {
            size_t begin = buckets.starts[large[i]], size = buckets.starts[large[i] + 1] - begin;
            if (size <= half)
                radix_sort(all + begin, spare, size, depth);
            refs = size > half ? all + begin : refs;
            count = size > half ? size : count;
        }
    }
}

/* Logs mostly are, by their time. Anything else shows within a few records. */
static bool are_in_order(const struct sort_ref *refs, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (refs[i - 1].word != refs[i].word ? refs[i - 1].word > refs[i].word
                                             : is_after(refs[i - 1].record, refs[i].record, 8))
            return false;
    return true;
}

bool sort_refs(struct buffer *list)
{
    size_t count = BUFFER_COUNT(list, struct sort_ref);
    if (list->failed)
        return false;
    if (are_in_order(BUFFER_ITEMS(list, struct sort_ref), count))
        return true;
    if (!buffer_reserve(list, list->size))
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
    size_t longest_key = 0;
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
        longest_key = MAX(longest_key, record_key(record).size);
        at += record_size(record);
    }
    if (buffer_check(&boundary_keys, err) < 0 ||
        spill_block_seal(context, sorted, must_spill, blocks, err) < 0)
        return error_status(err);
    blocks->last->longest_key = longest_key;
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
