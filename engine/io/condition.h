/*
 * A comparison of a column with a literal, which every row of a query's result satisfies. A format
 * may leave out rows that fail it, and need not: the engine checks each row that it is given.
 */
#pragma once

#include "engine/values/value.h"

/* A test is the set of outcomes that pass it. */
enum { PASSES_LESS = 1, PASSES_SAME = 2, PASSES_GREATER = 4 };

struct condition {
    uint32_t column;
    unsigned passes;
    struct value value; /* a date stands for its whole day, and a string compares by bytes */
};

struct conditions {
    const struct condition *items;
    uint32_t count;
};
