/*
 * map, combine and reduce on this machine. The query's rows become lines, which are cut into
 * map tasks. Their output goes through the engine's sorter, by partition and key, and each
 * partition's lines go to one reduce task. Tasks run side by side, and are committed in order.
 */
#pragma once

#include "engine/exec/sort/records.h"
#include "engine/jobs/runner/runner.h"

int streaming_run(struct work *work, struct restartable *rows, struct error *err);

/* pairs.c: a line is a key, and after its first tab a value. */

extern const char *const PAIR_COLUMNS[2];

/* Appends a record for each line, whose key orders by partition and then by the line's key. */
void pairs_to_records(struct text lines, unsigned partitions, struct buffer *records);
uint32_t pair_partition(const char *record);
/* The bound that the keys of a partition start at. */
struct boundary_key pair_partition_boundary_key(uint32_t partition);
void pair_append_line(const char *record, struct buffer *lines);
/* Appends the lines as blocks of rows with the columns key and value. */
int pairs_to_blocks(struct text lines, struct buffer *blocks, struct error *err);

/* command_pool.c */

struct command_pool_task;

/* The tasks of one kind, map or reduce. Starts zeroed, but for the fields up to `commit`. */
struct command_pool {
    struct work *work;
    struct context *context;
    bool is_map;
    /* Takes a task's output: sorted records if there is a shuffle after it, or else blocks. */
    int (*commit)(struct command_pool *command_pool, struct block_list *blocks, struct error *err);
    json_t *counters; /* of the tasks committed */

    struct command_pool_task *filling;      /* the one whose input is being gathered */
    struct command_pool_task *first, *last; /* those started and not yet committed */
    uint32_t started, count;
    _Atomic bool abandoned;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t task_ended;
    uint32_t running;
    struct error failure; /* the first */
};

/* Only one thread calls these. A task is opened, given its input, and started. */
int command_pool_open_task(struct command_pool *command_pool, const char *input_file,
                           struct error *err);
int command_pool_feed(struct command_pool *command_pool, struct text lines, struct error *err);
/* Does nothing if no task is open. Waits for earlier ones if too many are at work. */
int command_pool_start_task(struct command_pool *command_pool, struct error *err);
/* Starts any open task, and waits for all. */
int command_pool_finish(struct command_pool *command_pool, struct error *err);
/* Ends the tasks that are left. The command pool can then begin again. */
void command_pool_reset(struct command_pool *command_pool);
