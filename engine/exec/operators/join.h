/*
 * The joins on equal keys. The build side's rows are partitioned. If they then fit in memory they
 * are indexed side by side, and the other side's rows look up their matches as they pass. Otherwise
 * those are partitioned too, matched there, and sorted back into their order. Both give the same
 * rows.
 */
#pragma once

#include "engine/exec/hash/join_table.h"
#include "engine/exec/hash/partitions.h"
#include "engine/exec/operators/operators.h"

/* A summary is a struct key_summary, and lies in the first partition. Only a full join keeps built
 * rows that lack a key. */
enum { ROW_BUILT, ROW_PROBING, ROW_SUMMARY, ROW_KEYLESS };

/* In a full join a built row's payload starts with its position and origin, and whether it has
 * matched. */
enum { MATCHED_AT = POSITION_BYTES + ORIGIN_BYTES, FULL_PREFIX_BYTES = MATCHED_AT + 1 };

struct join {
    struct exchange exchange;
    const struct plan *plan;
    struct join_input built, probing;
    struct expr_list built_inputs, probing_inputs; /* the keys, then the carried slots */
    struct text no_match;                          /* a payload that is all missing */
    struct join_table index;
    bool is_indexed;
    size_t held_bytes;
    _Atomic size_t widest_row; /* that is indexed, in bytes */
};

/* A task's state, while it partitions either side. */
struct join_task {
    struct partitioner out;
    struct key_summary summary;
};

/* False, with the task's error set, on failure. */
bool join_make_keys(struct hash_keys *out, struct frame *frame, const struct expr_list *exprs,
                    const struct columns *columns);
/* Lists the rows that have a match, if the index can tell without their keys; or returns false. */
bool join_filter_quickly(const struct join *join, const struct columns *keys, struct arena *arena,
                         uint16_t *places, uint32_t *count);
/* For a pair that is equal in value alone. A swapped join cannot tell whether that is a fault. */
int join_note_near_match(const struct join *join, struct task *task);
/* 3.1 and 3.10 are two groups, and a typed 3.1 matches both, so their order matters after all. */
int join_note_second_match(const struct join *join, struct task *task);
/* For a row whose only matches are equal in value alone. */
int join_fault(const struct plan_node *node, struct task *task, struct origin origin,
               const struct columns *keys, const struct hash_keys *hashed, uint32_t row);

/* These fit struct oper_ops. */
int join_finish(struct oper *self, struct task *task);
void join_discard(struct task *task);
void join_release(struct oper *self);
