/*
 * Brings together the rows whose hashes start alike. A task sorts its rows into 256 partitions, and
 * makes each a record whose key is its number. The sorter then holds, spills and ships them like
 * any others, and gives back each partition's rows in input order.
 */
#pragma once

#include "engine/exec/sort/merge.h"

/* A row's header holds its size, one of four kinds that its operator defines, and 16 bits of hash.
 */
enum { PARTITIONS = 256, ROW_HEADER_BYTES = 6, KIND_SHIFT = 30 };

static inline size_t partitioned_size(const char *row)
{
    return load_u32(row - ROW_HEADER_BYTES) & ((1U << KIND_SHIFT) - 1);
}

/* Rows on their way into partitions. Starts zeroed. */
struct partitioner {
    struct buffer rows;
};

/* To write a row: reserve ROW_HEADER_BYTES and its own in `rows`, write after those, and end it. */
static inline void partitioned_end(char *header, const char *end, unsigned kind, uint64_t hash)
{
    uint16_t top = (uint16_t)(hash >> 48);
    store_u32(header, (uint32_t)(end - header - ROW_HEADER_BYTES) | kind << KIND_SHIFT);
    memcpy(header + 4, &top, sizeof top);
}

/* Room for `count` rows of so many bytes in all, or NULL with the task's error set. */
char *partitioner_reserve(struct partitioner *self, struct task *task, size_t count, size_t bytes);
/* Adds a row as partition_each() gave it. */
int partitioner_copy(struct partitioner *self, struct task *task, const char *row);
/* Moves the rows to a block of the task, unless they are few and more may come. */
int partitioner_seal(struct partitioner *self, struct task *task, bool is_last);

/* The rows of one partition, or of several small ones. They can be read many times. */
struct partition {
    struct task *task;
    struct block_list blocks; /* the first rows, if they are too many for memory */
    struct buffer segments;   /* struct text */
    struct arena copies;
    size_t bytes;
};

typedef int partition_taker(void *owner, struct partition *partition);
/* A partition of more than `most_bytes` is first cut up by more bits of its hashes. */
int partitions_read(struct merge *merge, size_t most_bytes, partition_taker *take, void *owner);

/* The rows are of one kind. It may change the array. */
typedef int rows_taker(void *owner, unsigned kind, const char **rows, uint32_t count);
/* Passes on, in order and at most `most` at a time, the rows whose kind has its bit in `kinds`. */
int partition_each(struct partition *partition, unsigned kinds, uint32_t most, rows_taker *take,
                   void *owner);
/* partition_sort.c: the same for rows that are records, in the order of their keys. It is stable.
 */
int partition_each_sorted(struct partition *partition, uint32_t most, rows_taker *take,
                          void *owner);
