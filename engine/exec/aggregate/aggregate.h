/*
 * The table of aggregates. A state starts zeroed, and merging is exact and associative, so no
 * result depends on how rows fall into tasks.
 */
#pragma once

#include "engine/exec/aggregate/tally.h"
#include "engine/exec/core/pipeline.h"

/* What the states of one table keep outside it. Running out of memory sets kept.failed. */
struct state_memory {
    struct task *task;
    struct arena kept;
    struct arena lists; /* of the values that quantiles need */
    struct block_list spilled;
    void *unused[32]; /* blocks of `kept` that were given back, by the bits of their size */
};

/* A block of 2^bits bytes, or NULL. */
void *state_memory_take(struct state_memory *memory, unsigned bits);
void state_memory_give(struct state_memory *memory, void *block, unsigned bits);

/* One aggregate's state for each row. */
struct states {
    char *const *entries;
    size_t offset, count;
    struct state_memory *memory;
    struct tally *tally; /* NULL unless the batch has few groups */
};

static inline void *state_of(const struct states *states, size_t row)
{
    return states->entries[row] + states->offset;
}

struct aggregate {
    size_t state_bytes; /* a multiple of 8 */
    /* `args` has a vector for each argument. Aggregates with the same `update` can share a state.
     */
    void (*update)(struct states states, const struct vector *const *args);
    void (*encode)(const void *state, struct buffer *out);
    /* Merges in a state from later rows, and moves past it. */
    void (*merge)(void *state, const char **from, struct state_memory *memory);
    /* False on overflow. The value's bytes may be in the state's memory, or in the arena. */
    bool (*finish)(const struct expr *call, void *state, struct state_memory *memory,
                   struct arena *arena, struct value *out);
    bool drops_markers;
    bool needs_spelling; /* `args` has one more vector: the text that the argument was read from */
    /* Optional: moves what the state has in memory->lists to the end of `out`, for the next block.
     */
    void (*spill)(void *state, struct state_memory *memory, struct buffer *out);
    /* Optional: adds one row, none of whose values is missing; or with a sign of -1 takes it back.
     */
    void (*add)(void *state, const struct value *args, int sign, struct arena *arena);
};

extern const struct aggregate COUNT_ROWS, COUNT_VALUES, COUNT_DISTINCT, SUM, AVG, STDDEV, CORR,
    MINIMUM, MAXIMUM, ARG_MIN, ARG_MAX, FIRST, LAST, QUANTILE, LIST, CELLS;

const struct aggregate *aggregate_of(const struct expr *call);
/* `finish`, with a failed value for an overflow. */
struct value aggregate_finish(const struct expr *call, void *state, struct state_memory *memory,
                              struct eval *eval);

/* What min() or max() gives for a value in its order, and the text that it was read from. */
struct value extreme_result(struct value value, struct value written);
/* What list() gives for encoded values. */
struct value list_result(struct text encoded, struct arena *arena);

/* Where a quantile lies among sorted values: `weight` of the way from one to the next. */
struct quantile_place {
    uint64_t rank;
    struct value weight;
};
struct quantile_place quantile_place_of(const struct expr *call, uint64_t count);
/* False on overflow. The second value is needed only with a weight. */
bool quantile_between(const struct value *nearest, struct value weight, struct arena *arena,
                      struct value *out);
