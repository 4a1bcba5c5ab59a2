/*
 * The one external sort, which also brings hash partitions together. Tasks hand in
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

/* Takes each block as a run, or as more of the last. */
int sorter_add(struct sorter *sorter, struct block_list *blocks, struct error *err);
bool sorter_is_in_memory(const struct sorter *sorter);
void sorter_free(struct sorter *sorter);

/* A key of some sorted records, and the bytes from there to the next sample. */
struct sample {
    struct boundary_key boundary;
    uint64_t bytes;
};

/* Sorts the samples, and appends a boundary key to `bounds` about every `target` bytes. */
int samples_cut(struct buffer *samples, uint64_t target, struct buffer *bounds, struct error *err);

/* A source of at least one task, each of which reads a range of keys. */
struct sorted_source {
    struct row_source base;
    int (*read)(struct sorted_source *source, struct merge *merge); /* worker */
    void *owner;
    struct sorted_run *runs;
    uint32_t run_count;
    struct buffer bounds; /* struct boundary_key */
};

/* The caller sets `read` and `owner`. With `whole`, one task reads everything. */
int sorter_drain(struct sorter *sorter, bool whole, struct sorted_source *source,
                 struct error *err);
/* Fits `commit`, for a source that is read only once: frees the blocks that are done with. */
int sorted_source_free_read(struct row_source *base, struct task *task, struct error *err);
void sorted_source_free(struct sorted_source *source);
