/*
 * The state of one aggregate for one group. It starts zeroed, and merging is exact and associative.
 * Whatever a state keeps goes to the arena, where running out of memory sets `failed`.
 *
 * A holistic aggregate's state is only its count. Its values travel as records of their own.
 */
#pragma once

#include "engine/base/buffer.h"
#include "engine/query/expr.h"

size_t aggregate_state_bytes(enum op op); /* a multiple of 16 */
/* Where one aggregate's state is for each row, among its groups' states. */
struct states {
    char *groups;
    size_t offset, stride;
    const uint32_t *ids;
};

/* Adds each row's value to its state. `values` is NULL for count(). */
void aggregate_update(enum op op, struct states states, const struct value *values, uint32_t count,
                      struct arena *arena);
void aggregate_encode(enum op op, const void *state, struct buffer *out);
/* Merges in a state from later rows, and moves past it. */
void aggregate_merge(enum op op, void *state, const char **from, struct arena *arena);
/* False on overflow. A holistic aggregate gives its count. */
bool aggregate_finish(enum op op, const void *state, struct arena *arena, struct value *out);

/* Finds a quantile as a group's values pass in order, interpolating between the nearest two. */
struct quantile {
    uint64_t rank, seen;
    struct value weight, lower, upper;
};

void quantile_begin(struct quantile *quantile, struct value fraction, uint64_t count);
void quantile_pass(struct quantile *quantile, struct value number, uint64_t repeats,
                   struct arena *arena);
bool quantile_finish(const struct quantile *quantile, struct arena *arena, struct value *out);
