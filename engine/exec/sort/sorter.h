/*
 * The one external sort, which also serves grouping, distinct: and large joins. Tasks hand in
 * sorted runs. When those are too many, or hold too much memory, they are merged into longer ones.
 * In the end the keys are cut into ranges, and each task merges one range from all runs. It is
 * stable.
 *
 * Only the run's own thread calls these.
 */
#pragma once

#include "engine/exec/sort/merge.h"

/* Starts zeroed, but for the context and, if wanted, the fold. */
struct sorter {
    struct context *context;
    struct buffer runs; /* struct sorted_run, in input order */
    /* Shrinks records while runs are merged: takes one or more, and appends what is to stay. */
    void (*fold)(void *owner, struct merge *merge, struct buffer *out);
    void *owner;
};

/* Takes each piece as a run. */
int sorter_add(struct sorter *sorter, struct piece_list *pieces, struct error *err);
/* Takes pieces whose keys ascend as a new run, or as more of the last. Nothing is merged yet. */
int sorter_extend(struct sorter *sorter, struct piece_list *pieces, bool is_new, struct error *err);
/* Merges runs if they are too many or hold too much. */
int sorter_tidy(struct sorter *sorter, struct error *err);
/* The records in all, if every one is in memory; otherwise UINT64_MAX. */
uint64_t sorter_rows_in_memory(const struct sorter *sorter);
void sorter_free(struct sorter *sorter);

/* A feed of at least one task, each of which reads a range of keys. */
struct sorted_feed {
    struct feed base;
    int (*read)(struct sorted_feed *feed, struct merge *merge); /* worker */
    void *owner;
    const struct sorted_run *runs;
    uint32_t run_count;
    struct buffer bounds; /* struct mark */
};

/* The caller sets `read` and `owner`. With `whole`, one task reads everything. */
int sorter_drain(struct sorter *sorter, bool whole, struct sorted_feed *feed, struct error *err);
void sorted_feed_free(struct sorted_feed *feed);
