/*
 * What a window and an as-of join share. Rows are partitioned by key, and each partition is gone
 * through in order, adding columns to its rows. Those then go on at once or, if their order is
 * seen, are first sorted back into it.
 *
 * A partitioned row holds its position, if that is needed; its origin; and its values. If the
 * partition is to be sorted, all that is the payload of a record.
 */
#pragma once

#include "engine/exec/hash/keys.h"
#include "engine/exec/hash/partitions.h"
#include "engine/exec/sort/exchange.h"

/* The values of a row, none twice: first those that the operator needs, and then the carried. */
struct stored_values {
    struct expr_list exprs;
    uint32_t needed;
};

/* Returns the place of a value that the operator needs. */
uint32_t stored_need(struct stored_values *self, struct expr *expr, struct arena *arena);
void stored_carry(struct stored_values *self, const struct expr_list *carried, struct arena *arena);

/* Sets the columns of the rows that come out: those that were stored, and then the added slots. */
void extender_map_columns(struct exchange *self, const struct plan *plan,
                          const struct stored_values *stored, const struct expr_list *added);

/* Some rows of a frame, on their way into partitions. */
struct collected_rows {
    struct columns values, keys;
    const struct expr_list *key_exprs;
    bool are_join_keys;
    const struct vector *order; /* to sort by, or NULL */
    bool descending;
    char tie; /* ends each key of that order */
};

int extender_collect(const struct exchange *self, struct frame *frame, const uint16_t *rows,
                     const struct collected_rows *collected);
int extender_finish(struct oper *self, struct task *task);
void extender_discard(struct task *task);
/* All of a struct oper_ops but its push. */
#define EXTENDER_OPS                                                                               \
    .finish = extender_finish, .discard = extender_discard, .commit = exchange_commit,             \
    .release = exchange_release

/* Has `take` called for each partition of the merge, and seals any records that it has made. */
int extender_read(const struct exchange *self, struct merge *merge, partition_taker *take,
                  void *owner);

/* Where the values of a partitioned row start. */
static inline const char *extender_values(const struct exchange *self, const char *row,
                                          bool is_record)
{
    return (is_record ? record_payload(row).data : row) +
           (self->node->loses_order ? 0 : POSITION_BYTES) + ORIGIN_BYTES;
}

/* Some partitioned rows, with what is added to them. */
struct extended_rows {
    const char *const *rows;
    bool are_records;
    struct columns known; /* their first values */
    const char **cursors; /* to the rest */
    struct columns added;
};

/* The vectors are in the frame's arena, which this empties. */
int extender_emit(const struct exchange *self, struct frame *frame,
                  const struct extended_rows *rows);
