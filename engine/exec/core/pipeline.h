/*
 * A pipeline is one parallel pass: a source cuts its input into tasks, and each task pushes batches
 * through a chain of operators. A task owns all that it makes, so it can be thrown away and redone.
 *
 * Threads: the run's own thread hands out tasks and commits them in input order, with only a few
 * in flight. So results never depend on timing, and a commit may block without holding a worker.
 * The functions marked "worker" run in the pool and change nothing but their task.
 *
 * Results: 0 goes on, STOP ends the task or the pipeline early, and a negative errno fails it.
 */
#pragma once

#include "engine/base/limits.h"
#include "engine/base/waiting.h"
#include "engine/exec/core/spill_block.h"
#include "engine/expr/eval.h"
#include "engine/query/pipelines.h"

enum { STOP = 1 };
/* A row's position is its task's index, and below that so many bits of its place in the task. */
enum { POSITION_ROW_BITS = 36 };

/* How many rows a head: may pass in one task, and how many it did. */
struct quota {
    uint64_t allowed, used;
};

struct task {
    struct pool_job job;
    struct pipeline *pipeline;

    /* Set by the source. */
    uint64_t index;
    uint32_t first_part, part_count; /* files, key ranges or blocks */
    struct split split;
    void *input;
    const void *kept; /* what an earlier run made of the same part, or NULL */
    struct quota quotas[LIMIT_STEPS];

    /* Made by the worker. */
    struct block_list blocks;
    struct buffer bytes;        /* on their way to a block */
    uint64_t rows;              /* that reached the end of the chain */
    uint64_t rows_pushed;       /* at any place in the chain */
    uint64_t rows_read;         /* from files */
    struct buffer rejects;      /* an origin and a reason each */
    struct buffer range_hashes; /* of what was read, for each file, if a cache wants it */
    struct evaluator evaluator;
    bool provisional;
    struct origin unfinished; /* of the last line, if that is why */
    bool not_reusable;        /* its blocks have partly gone to the sink, or suit only this run */
    struct error error;
    struct error fault; /* the first bad row, which a satisfied head: can still forgive */
    struct origin fault_origin;
    uint32_t fault_count;
    void *state; /* the last operator's */

    struct buffer spare_arenas;
    struct arena scratch; /* used as a stack */
};

struct row_source {
    /* Says what the task is to do. Returns STOP when nothing is left. */
    int (*next)(struct row_source *source, struct task *task, struct error *err);
    int (*run)(struct row_source *source, struct task *task); /* worker */
    /* The rest are optional. False from confirm, which has put the task right, redoes it. */
    bool (*confirm)(struct row_source *source, struct task *task);
    int (*commit)(struct row_source *source, struct task *task, struct error *err);

    const uint32_t *columns; /* as in struct frame; NULL if slots and columns are the same */
    bool in_input_order;
};

struct oper; /* an operator; the whole word is one that C++ tools reserve */

struct oper_ops {
    int (*push)(struct oper *self, struct frame *frame); /* worker */
    /* The rest are optional. */
    int (*finish)(struct oper *self, struct task *task); /* worker: after the last batch */
    void (*discard)(struct task *task);                  /* frees task->state */
    void (*prepare)(struct oper *self, struct task *task);
    bool (*confirm)(struct oper *self, struct task *task);
    int (*commit)(struct oper *self, struct task *task, struct error *err);
    void (*release)(struct oper *self);
    /*
     * For a last operator whose tasks' blocks and bytes may be kept for a later run. Worker: makes
     * a block again of task->bytes, whose files' numbers have since moved by `file_shift`.
     */
    int (*restore)(struct oper *self, struct task *task, int32_t file_shift);
    /* If that is no node's: appends what else decides them, and returns its columns, or NULL. */
    const struct expr_list *(*sign)(const struct oper *self, struct buffer *out);
    /* Whether it would copy a scan's rows to its output as they are in their file. */
    bool (*copies_rows)(const struct oper *self, const struct plan_node *scan);
    bool combines; /* the more rows a task has, the less it makes of each */
};

struct oper {
    const struct oper_ops *ops;
    struct oper *next;
};

struct pipeline {
    struct context *context;
    struct row_source *source;
    struct oper *first; /* NULL if the source does all the work */
    const struct plan *plan;
    struct route route; /* of the plan, if rows come of it */
    bool skips_bad;
    struct buffer census; /* of the tasks committed */
    _Atomic bool stopping;
    struct cancel_token cancel_token; /* that its workers adopt */
};

int pipeline_run(struct pipeline *pipeline, struct error *err);
/* The same for a pipeline whose source is a scanner, with what a cache has kept of it. */
int pipeline_run_scan(struct pipeline *pipeline, struct scanner *scanner, struct error *err);
struct oper *pipeline_last(const struct pipeline *pipeline); /* NULL if it has no operator */

static inline struct context *task_context(const struct task *task)
{
    return task->pipeline->context;
}

static inline size_t task_block_bytes(const struct task *task)
{
    return task_context(task)->engine->task_bytes;
}

/* Lets other runs have their turn. Fails with ECANCELED once the work is no longer wanted. */
int task_check(struct task *task);
/* The task's state, zeroed when first asked for. NULL, with the error set, if memory runs out. */
void *task_state(struct task *task, size_t size);
/* An empty arena that keeps its memory from one batch to the next. */
struct arena task_borrow_arena(struct task *task);
void task_return_arena(struct task *task, struct arena *arena);
/* Makes room for task->bytes to reach `size`, once they look like it. */
int task_expect(struct task *task, size_t size);
/* Moves task->bytes into a block, once there are at least `least` of them. */
int task_seal(struct task *task, size_t least);
uint64_t task_output_bytes(const struct task *task);
/* For blocks that are not sorted and hold no origins. */
int oper_restore_as_is(struct oper *self, struct task *task, int32_t file_shift);
/* The release of an operator that is one allocation. */
void oper_free(struct oper *self);

/* Notes a bad row. Returns 0 if it is to be left out, or STOP if it fails the query. */
int task_fault(struct task *task, struct origin origin, struct value failure);
void task_reject(struct task *task, struct origin origin, struct text reason);
