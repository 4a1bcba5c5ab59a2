/*
 * Combines rows by key in a hash table, and hands what it has found to partitions. A group's entry
 * holds its states. Its first row's spelling of the key is kept beside the table.
 */
#pragma once

#include "engine/exec/aggregate/aggregate.h"
#include "engine/exec/hash/gauge.h"
#include "engine/exec/hash/hash_table.h"
#include "engine/exec/hash/key_index.h"
#include "engine/exec/hash/partitions.h"

/* One state of each group. Aggregates that need the same one share it. */
struct state_field {
    const struct aggregate *aggregate;
    const struct expr *call;
    uint32_t offset;
    uint32_t first_arg; /* among the columns that follow the keys */
};

/* What the combiners of one grouping share. */
struct group_layout {
    struct expr_list keys;
    struct state_field *fields;
    uint32_t field_count, arg_count;
    uint32_t entry_bytes;
    uint32_t unpartitioned_keys; /* so many of the last have no say in a group's partition */
    bool checks_spelling;
    /* The kinds of partitioned row: the keys and their encoded states; or keys and arguments. */
    unsigned combined_kind, raw_kind;
};

/* An entry holds its group's number only if spellings are checked. */
static inline uint32_t group_first_offset(uint32_t key_count, bool checks_spelling)
{
    return key_count * PART_BYTES + (checks_spelling ? sizeof(uint64_t) : 0);
}

struct combiner {
    const struct group_layout *layout;
    struct hash_table table;
    struct key_index index;
    struct buffer spellings;     /* packed rows */
    struct buffer spelling_ends; /* uint32_t: 0, and then where each ends */
    struct state_memory memory;
    struct yield_gauge gauge;
    bool has_other_spellings;
};

void combiner_init(struct combiner *self, const struct group_layout *layout, struct task *task);
/* Sets each row's entry, adding the new ones. */
int combiner_find(struct combiner *self, struct eval *eval, const struct columns *keys,
                  char **entries);
/* `columns` has the keys and then the arguments. Groups or rows move to `out`, to bound memory. */
int combiner_take(struct combiner *self, struct eval *eval, const struct columns *columns,
                  struct partitioner *out);
/* Takes partitioned rows of either kind. */
int combiner_merge(struct combiner *self, struct eval *eval, bool are_raw, const char **rows,
                   uint32_t count);
/* Keeps only the groups in memory, however many values their quantiles need. */
int combiner_spill_lists(struct combiner *self);
/* Moves every group to `out`, as a row of that kind. */
int combiner_flush(struct combiner *self, unsigned kind, struct partitioner *out);
bool combiner_is_full(const struct combiner *self);
/* The keys of some groups, as their first rows spelled them. */
struct columns combiner_keys(const struct combiner *self, size_t first, uint32_t count,
                             struct arena *arena);
void combiner_clear(struct combiner *self);
void combiner_free(struct combiner *self);
