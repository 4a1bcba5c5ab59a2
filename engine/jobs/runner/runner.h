/*
 * A runner does a stage's work on rows: its query, and its map, combine and reduce tasks. The rest
 * is the same wherever that work is done: deciding to run, outputs, `into` and the stored state.
 */
#pragma once

#include "engine/jobs/spec/spec.h"
#include "engine/jobs/storage/disk.h"
#include "engine/run/request.h"

#include <jansson.h>

struct work;

/* Who hears how the work goes: the job itself, or on a cluster's worker the task's report. */
struct observer {
    void (*log)(struct work *work, const char *task, struct text line); /* no task: routine */
    void (*note)(struct work *work, struct text note);
    void (*status)(struct work *work, struct text status);
    void (*count)(struct work *work, json_t *counters, int sign);
};

/* Gives each request for the stage's own query other files than its source lists. */
struct source_override {
    int (*apply)(struct source_override *self, struct request *request, struct error *err);
};

/* One stage at work. */
struct work {
    const struct observer *observer;
    struct engine *engine;
    const char *job;
    const struct stage_spec *stage;
    const char *stage_prefix;              /* as in struct query_tree */
    struct query_edits edits;              /* likewise */
    struct source_override *override;      /* or NULL */
    const char *files;                     /* the job's, as they were at the start */
    const char *scratch;                   /* a folder that goes when the run ends */
    const char *mount_point;               /* or NULL */
    struct text site;                      /* as in struct jobs_settings */
    struct spark_sessions *spark_sessions; /* the run's */
    struct progress *progress;             /* is cancelled when the job is killed */
    const _Atomic bool *killed;
    bool is_unsteady; /* set if the inputs' identities do not vouch for the rows */
};

struct runner {
    /* Writes the stage's rows as rows_file.h lays them out. */
    int (*run)(struct work *work, struct restartable *rows, struct error *err);
};

extern const struct runner local_runner;

enum { LOG_LINE_BYTES = 4096 };

/* These tell `log` and `status`. Any thread may call them. */
PRINTF_LIKE(2) void work_log(struct work *work, const char *format, ...);
void work_log_stderr(struct work *work, const char *task, struct text line);
PRINTF_LIKE(2) void work_note(struct work *work, const char *format, ...);
/* What a command said in reporter:status:. */
void work_status(struct work *work, struct text status);
/* Adds the counters, times `sign`, to the stage's. */
void work_count(struct work *work, json_t *counters, int sign);

/* Counters are an object of groups, each an object of integers. False if memory runs out. */
bool counters_add(json_t *counters, struct text group, struct text name, int64_t amount);
void counters_merge(json_t *into, json_t *from, int sign);

typedef int work_task(void *argument, struct error *err);
/* Tries the task until it succeeds, is cancelled, or has had the stage's retries. */
int work_retry(struct work *work, const char *name, work_task *task, void *argument,
               struct error *err);
/* The same, within the stage's timeout each time, for a task that heeds the work's progress. */
int work_retry_timed(struct work *work, const char *name, work_task *task, void *argument,
                     struct error *err);
int work_timed_out(const struct work *work, struct error *err);
/* A tree in which to parse one of the stage's queries, without asking whether its names exist. */
static inline struct query_tree work_new_tree(const struct work *work)
{
    return (struct query_tree){.stage_prefix = work->stage_prefix,
                               .parameters = work->stage->parameters,
                               .trusts_names = true};
}
/* Opens a request, which starts zeroed, with @stage meaning this job's. */
int work_open(struct work *work, struct request *request, const char *path, struct leaf leaf,
              struct error *err);
int work_query(struct work *work, const char *path, struct leaf leaf, struct restartable *output,
               struct error *err);
int work_query_csv(struct work *work, const char *path, struct buffer *out, struct error *err);
int64_t work_count_rows(struct work *work, const char *path, struct error *err);
/* Makes a new file of the query's result. It is not synced. */
int work_query_to_file(struct work *work, const char *path, struct leaf leaf, const char *file,
                       struct error *err);
/* stage_store.c: where a listed file of a stage's rows really lies, and opening it there. */
int stage_rows_locate(const struct input_file *file, struct path *real_path, struct error *err);
int stage_rows_open(const char *real_path, struct stream **out, struct error *err);
/* A column's name as a step spells it. */
void step_append_column(struct buffer *step, const char *name);
