/* What the kinds of task share. A task has one worker thread, as Spark gives it one core. */
#pragma once

#include "engine/exec/sort/sorter.h"
#include "engine/jobs/spark/protocol.h"

struct worker {
    struct engine engine;
    struct progress progress;
    const char *spec; /* what is left of it */
    struct text share;

    struct report report;
    struct error error, fault;
    unsigned precautions;
    struct buffer census, index, log, counters;
    bool is_repeatable; /* run again, it must make as many bytes */
};

/* Returns 1 with the next DATA, or 0 after the last. */
int worker_receive(struct message *data, struct error *err);
/* Moves sorted records into the sorter, as one run. */
int sorter_load(struct sorter *sorter, struct buffer *records, struct error *err);
int worker_receive_records(struct sorter *sorter, struct error *err);

int worker_send(struct worker *worker, struct text data, struct error *err);
int worker_send_blocks(struct worker *worker, struct context *context,
                       const struct block_list *blocks, struct error *err);
/* Sends them merged and folded, and samples them for the index. */
int worker_send_records(struct worker *worker, struct sorter *sorter, struct error *err);

/* task_query.c, task_command.c and task_cut.c */
int task_query(struct worker *worker, struct error *err);
int task_command(struct worker *worker, bool is_map, struct error *err);
int task_cut_records(struct text bounds, struct error *err);
int task_cut_lines(struct text cuts, struct error *err);
