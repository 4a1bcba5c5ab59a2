/* The records that a sorter orders: a key for memcmp, of which none is the start of another, and a
 * payload. */
#pragma once

#include "engine/exec/core/pipeline.h"

/* Two 32-bit sizes come first. */
enum { RECORD_HEADER_BYTES = 8, BOUNDARY_KEY_BYTES = 47 };

static inline struct text record_key(const char *record)
{
    return (struct text){record + RECORD_HEADER_BYTES, load_u32(record)};
}

static inline struct text record_payload(const char *record)
{
    struct text key = record_key(record);
    return (struct text){key.data + key.size, load_u32(record + 4)};
}

static inline size_t record_size(const char *record)
{
    return RECORD_HEADER_BYTES + record_key(record).size + load_u32(record + 4);
}

/* Eight bytes of the key as a number that orders as they do, padded with zeros. */
static inline uint64_t key_word(struct text key, size_t at)
{
    return at < key.size ? __builtin_bswap64(load_prefix(key.data + at, key.size - at)) : 0;
}

/* To write a record: begin, append the key, end_key, append the payload, end. */
static inline size_t record_begin(struct buffer *out)
{
    size_t at = out->size;
    out->size += buffer_reserve(out, RECORD_HEADER_BYTES) ? RECORD_HEADER_BYTES : 0;
    return at;
}

static inline void record_end_key(struct buffer *out, size_t at)
{
    if (LIKELY(!out->failed))
        store_u32(out->data + at, (uint32_t)(out->size - at - RECORD_HEADER_BYTES));
}

static inline void record_end(struct buffer *out, size_t at)
{
    out->failed |= out->size - at > UINT32_MAX;
    if (LIKELY(!out->failed))
        store_u32(out->data + at + 4, (uint32_t)(out->size - at - RECORD_HEADER_BYTES -
                                                 record_key(out->data + at).size));
}

/* A signpost in sorted records, by which a reader finds its range without reading up to it. */
struct boundary_key {
    char key[BOUNDARY_KEY_BYTES]; /* the start of the record's */
    uint8_t key_size;
    uint64_t offset;
    const struct spill_block *block;
};

static inline struct text boundary_key_text(const struct boundary_key *boundary)
{
    return (struct text){boundary->key, boundary->key_size};
}

/* A record, and the word of its key that is being sorted by. */
struct sort_ref {
    uint64_t word;
    const char *record;
};

static inline struct sort_ref sort_ref_of(const char *record)
{
    return (struct sort_ref){key_word(record_key(record), 0), record};
}

/* Sorts a buffer of those, stably. False if memory runs out. */
bool sort_refs(struct buffer *refs);
/* A run is kept in blocks of about this size, so that what has been read can be freed and reused.
 */
static inline size_t run_block_bytes(const struct task *task)
{
    return MAX(task_block_bytes(task) / 8, 16 * KIB);
}

/* How far apart the boundary keys of a task's run are. */
static inline size_t boundary_spacing(const struct task *task, size_t run_bytes)
{
    return MAX(run_bytes, task_block_bytes(task) / 4) / 512;
}

/* Sorts the records in place, stably, and keeps the first `limit`. Sets `last` to the last kept. */
int records_sort(struct buffer *records, uint64_t limit, struct text *last, struct error *err);
/* Moves sorted records into a new block, with a boundary key about every `spacing` bytes. */
int records_seal(struct context *context, struct buffer *sorted, size_t spacing, bool must_spill,
                 struct block_list *blocks, struct error *err);
/* Seals the records in task->bytes, which are sorted. */
int task_seal_records(struct task *task);
/* Sorts and seals the records in task->bytes, once there are at least `least` bytes of them. */
int task_seal_sorted(struct task *task, size_t least);
