/*
 * Grouping by a whole number with very many values, such as an id. A task's hash table would
 * combine almost nothing, so such rows are kept as tuples of words, sorted by radix, and added up
 * at the end. The sorter hears of them only if they must meet other rows, or leave memory.
 */
#pragma once

#include "engine/exec/core/frame.h"

/* An argument's word is its decimal units, shifted up past its scale or this mark of none. */
enum { TALLY_SCALE_BITS = 5, TALLY_MISSING = 31 };

/* A task's part. Starts zeroed. */
struct tally_taker {
    enum { TALLY_UNDECIDED, TALLY_TAKING, TALLY_DECLINED } mode;
    struct buffer tuples;
};

/* The run's part. Starts zeroed. */
struct tally {
    struct row_source source;
    bool is_possible;
    struct block_list chunks; /* each sorted, in input order */
    uint64_t chunk_count, bytes;
    uint64_t key_tag;     /* the type and dialect that all the keys had */
    struct buffer bounds; /* uint64_t: the keys at which the ranges meet */
    bool makes_records;
};

struct group;

/* Worker. Takes the rows that it can out of `cells`, and leaves the others at the front. */
int tally_take(const struct group *group, struct tally_taker *taker, struct cells *cells,
               struct task *task);
int tally_seal(const struct group *group, struct tally_taker *taker, struct task *task);

/* Comes before the task's blocks go to the sorter. */
int tally_commit(struct group *group, struct task *task, struct error *err);
/* Sets `out` to the source of all groups if none are in the sorter; else moves its own there. */
int tally_drain(struct group *group, struct row_source **out, struct error *err);
void tally_free(struct group *group);
