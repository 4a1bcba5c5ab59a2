/*
 * Judges whether a task's own hash table is worth its while. If keys hardly repeat, the task only
 * partitions. If they repeat only side by side, as in sorted input, the table is kept small.
 */
#pragma once

#include "engine/exec/core/pipeline.h"

/* Starts zeroed. */
struct yield_gauge {
    uint64_t rows, streaks; /* since the table was empty; a streak is rows in a row with one key */
    bool is_decided;
    bool is_useless;
};

enum { GAUGED_STREAKS = 16384 };

/* How large a task's table may grow. */
static inline size_t gauge_room(const struct task *task)
{
    return 6 * task_block_bytes(task);
}

static inline void gauge_count(struct yield_gauge *gauge, char *const *entries, uint32_t count)
{
    uint32_t streaks = count;
    for (uint32_t row = 1; !gauge->is_decided && row < count; row++)
        streaks -= entries[row] == entries[row - 1];
    gauge->rows += count;
    gauge->streaks += streaks;
}

/* Whether a table of so many keys and bytes is to be emptied now. */
static inline bool gauge_wants_empty(struct yield_gauge *gauge, uint64_t keys, size_t bytes,
                                     const struct task *task)
{
    bool is_spent = bytes > gauge_room(task);
    if (!gauge->is_decided && gauge->streaks >= GAUGED_STREAKS) {
        /* Among n keys drawn from g, about n * n / 2g are repeats. */
        uint64_t fitting = gauge_room(task) / (bytes / keys + 1);
        is_spent |= gauge->streaks * gauge->streaks > 3 * fitting * (gauge->streaks - keys);
        gauge->is_decided = true;
    }
    if (is_spent)
        *gauge = (struct yield_gauge){.is_useless = gauge->rows < keys + keys / 4};
    return is_spent;
}
