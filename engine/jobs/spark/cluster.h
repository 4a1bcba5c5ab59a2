/* The coordinator's side of one stage on Spark: what it asks of the driver. One thread uses it. */
#pragma once

#include "engine/jobs/runner/runner.h"
#include "engine/jobs/spark/protocol.h"

/* One task of a step. */
struct remote_task {
    struct share share;
    const char *input_file; /* a mapper's */
    uint64_t weight;        /* what it adds to the progress */
    /* Of its latest run. */
    uint32_t id; /* by which the driver knows its output */
    struct report report;
    const char *error, *fault;
    struct text census;
    const void *index;
    size_t index_bytes;
};

#define REMOTE_TASKS(buffer) BUFFER_ITEMS(buffer, struct remote_task)

static inline uint32_t remote_task_count(const struct buffer *remote_tasks)
{
    return (uint32_t)BUFFER_COUNT(remote_tasks, struct remote_task);
}

uint64_t remote_tasks_output_bytes(const struct buffer *remote_tasks);
/* Appends tasks numbered from 0, one for each partition of the last shuffle. */
int remote_tasks_add(struct buffer *remote_tasks, uint32_t count, struct error *err);

struct cluster {
    struct work *work;
    struct context *context;
    const struct spark_session *session;
    int socket;
    uint32_t slots; /* how many tasks can run at once */
    uint32_t next_id;
    struct arena arena; /* for the reports */
};

int cluster_open(struct cluster *cluster, struct work *work, struct context *context,
                 struct error *err);
/* If the driver broke off, Spark's log may say why, and is passed on. */
void cluster_close(struct cluster *cluster, const struct error *outcome);
void cluster_begin_spec(const struct cluster *cluster, enum task_kind kind, struct buffer *spec);

/* An output up to this size is not worth a shuffle. */
static inline uint64_t cluster_small_bytes(const struct cluster *cluster)
{
    return MIN(4 * cluster->work->engine->task_bytes, 16 * MIB);
}

/* How much of `total` to give to a task, so that all slots have work and finish together. */
uint64_t cluster_task_bytes(const struct cluster *cluster, uint64_t total, uint64_t most);

/* What the tasks of a step have in common. */
struct assignment {
    const char *doing;   /* for the status */
    const char *command; /* "map" or "reduce"; NULL for a query */
    struct buffer spec;
    bool reads_files; /* and not the last shuffle */
    bool is_fetched;  /* and not shuffled */
};

/* Runs the tasks, which are struct remote_task *, and fills in their reports. A failed command ends
 * it.
 */
int cluster_run(struct cluster *cluster, const struct assignment *assignment,
                const struct buffer *tasks, struct error *err);
/* Sorts out the records of the tasks' outputs, by bounds that are each a struct boundary_key. */
int cluster_shuffle_records(struct cluster *cluster, const struct buffer *remote_tasks,
                            struct text bounds, struct error *err);
/* The same for lines. `cuts` holds a field of struct cut for each task. */
int cluster_shuffle_lines(struct cluster *cluster, const struct buffer *remote_tasks,
                          const char *cuts, uint32_t partitions, struct error *err);

typedef int data_taker(void *owner, struct text data, struct error *err);
/* Brings the tasks' outputs here, in order. */
int cluster_fetch(struct cluster *cluster, const struct buffer *remote_tasks, data_taker *take,
                  void *owner, struct error *err);

/* steps.c: runs the query, and leaves the tasks that hold its result, in order. */
int cluster_query(struct cluster *cluster, const struct plan *plan, struct text serialized_plan,
                  enum yield yield, struct buffer *remote_tasks, struct error *err);
/* The same for the survey of one of the root's tables. */
int cluster_survey(struct cluster *cluster, struct relation *root, const struct table *table,
                   struct text serialized_plan, bool skips_bad, struct buffer *remote_tasks,
                   struct error *err);
/*
 * step.c: runs one step's tasks, and keeps those that stand. With a table, it makes the tasks.
 * `plan` is NULL for a survey.
 */
int cluster_step(struct cluster *cluster, const struct assignment *assignment,
                 const struct table *table, const struct plan *plan, struct route route,
                 struct buffer *remote_tasks, struct error *err);
/* commands.c: passes lines through the stage's commands, and leaves the tasks that hold the rows.
 */
int cluster_commands(struct cluster *cluster, const struct relation *root,
                     struct buffer *remote_tasks, struct error *err);
