/*
 * running() and moving(): an aggregate's value after each row. A row enters and leaves once, so the
 * time does not grow with the width, but for the logarithm that quantiles and distinct counts take.
 */
#pragma once

#include "engine/exec/aggregate/aggregate.h"

/* One call, as all its states share it. */
struct sliding {
    const struct expr *call, *inner;
    const struct aggregate *aggregate;
    uint32_t value_count; /* of a row: the aggregate's arguments, and any spelling */
    bool picks;           /* its result is that of one row, as for min() */
    uint64_t width;       /* in rows or nanoseconds; 0 if no row leaves */
    size_t state_bytes;
};

enum { MOST_SLIDING_VALUES = 2 };

struct sliding sliding_of(const struct expr *call);
/*
 * Takes a row into each state in turn, and sets its result. `args` has a vector for each value, and
 * then any times. What the results need goes to eval->arena.
 */
void sliding_apply(const struct sliding *self, struct states states,
                   const struct vector *const *args, struct eval *eval, struct value *out);
