/* What the operators that send rows through a sorter share. */
#pragma once

#include "engine/exec/core/frame.h"
#include "engine/exec/sort/sorter.h"

/* The start of each such operator. */
struct shuffle {
    struct oper base;
    const struct stage *stage;
    struct sorter sorter;
    struct sorted_source source;
    struct expr_list inputs; /* the stage's keys, then what else it needs of a row */
    uint32_t *columns;       /* for the source: each slot's column in the rows that come out */
    uint32_t width;          /* of those rows */
    struct arena arena;
};

/*
 * Allocates an operator of `size` bytes. The rows that come out hold the stage's carried slots;
 * shuffle_yield() adds more. Check shuffle->arena.failed when done.
 */
struct shuffle *shuffle_new(struct context *context, const struct stage *stage,
                            const struct oper_ops *ops, size_t size);
void shuffle_yield(struct shuffle *shuffle, uint32_t slot);
/* Returns the operator, or releases it and returns NULL if memory ran out while it was made. */
struct oper *shuffle_ready(struct shuffle *shuffle);

/* These fit struct oper_ops. */
int shuffle_finish(struct oper *self, struct task *task);
int shuffle_commit(struct oper *self, struct task *task, struct error *err);
/* For records whose payload is an origin and a row. */
int shuffle_drain_rows(struct oper *self, struct row_source **out, struct error *err);
void shuffle_release(struct oper *self);

/*
 * Runs a pipeline in which `read` turns the sorted records into others in task->bytes, keyed by
 * their rows' positions. Those take the place of the old ones.
 */
int shuffle_again(struct shuffle *shuffle, int (*read)(struct sorted_source *, struct merge *),
                  struct error *err);

/* A key that puts rows back in the order in which they reached the operator. */
enum { POSITION_BYTES = 12 };
void position_append(struct buffer *out, struct task *task);

struct text row_key_joined(const struct cells *cells, uint32_t row, uint32_t count,
                           struct buffer *room);

/* Bytes that are equal for two rows just when their first `count` values print the same. */
ALWAYS_INLINE struct text row_key(const struct cells *cells, uint32_t row, uint32_t count,
                                  struct buffer *room)
{
    if (LIKELY(count == 1 && value_has_bytes(cells->values[row])))
        return value_bytes(cells->values[row]);
    return row_key_joined(cells, row, count, room);
}

/* Sets each row's id in the table, or KEY_ABSENT. True if all were found. */
bool row_keys_find(const struct key_table *table, const struct cells *cells, uint32_t count,
                   struct buffer *room, uint32_t *ids);

/* A record's key that brings equal row keys together, in no useful order. */
void record_append_row_key(struct buffer *out, struct text key);
struct text record_row_key(const char *record);
