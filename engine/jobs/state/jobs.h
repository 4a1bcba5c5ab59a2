/*
 * The jobs of one state folder: their files, runs and outputs. Any thread may call these. Those
 * that take an asker may return -WOULD_WAIT, and are then called again with the same one.
 */
#pragma once

#include "engine/base/wait_list.h"
#include "engine/jobs/storage/disk.h"
#include "engine/run/failures.h"

#include <limits.h>

#define JOB_FILE "job"

struct jobs;

struct jobs_settings {
    const char *folder;
    /* If set, the full path of every job's file, which stands among files not all its own. */
    const char *job_file;
    const char *mount_point;   /* told to commands; or NULL */
    struct failures *failures; /* or NULL */
    /* Optional: is given each line of the log. A routine one only says how the run is going. */
    void (*echo)(const char *line, bool is_routine);
    /* Optional: is called as a run ends, before its hook. A failure counts as the run's. */
    int (*publish)(void *owner, bool has_succeeded, struct error *err);
    void *owner;
    struct text site; /* tells a task on another machine where the inputs are; opaque here */
    /* With a mount point: the real path of a file in its data/, or NULL. */
    const char *(*input_path)(struct store *local_inputs, const char *path, struct arena *arena);
    struct store *local_inputs;
};

/* Who waits, in one request. A command that would wait for its own job gets EDEADLK. */
struct asker {
    struct waker *waker;
    pid_t thread; /* or 0 */
    /* The rest starts zeroed. */
    char own_job[NAME_MAX + 1]; /* of the command that asks, or empty */
    struct asker *next;
    struct job *job;         /* that it last waited for */
    uint64_t serial;         /* of that job's run */
    struct buffer pending;   /* the stage that it last needed made, as /job.stage/ */
    struct buffer fulfilled; /* all those that it has had */
    bool has_launched;       /* that run */
};

/* A run on demand is killed when the last who waits for it gives up. */
void asker_end(struct asker *asker, bool gave_up);

/* Also puts the stages' outputs into the engine's catalog, which is `catalog`, as @job.stage. */
int jobs_open(const struct jobs_settings *settings, struct engine *engine, struct catalog *catalog,
              struct jobs **out, struct error *err);
/* From now on, the jobs that are enabled start themselves. */
int jobs_start_schedules(struct jobs *jobs, struct error *err);
/* Kills the runs, and lets no other start. */
void jobs_stop(struct jobs *jobs);
void jobs_close(struct jobs *jobs); /* stops them and waits; accepts NULL */

/* The real folder of a job's own files. With "", the folder of all those. */
struct path jobs_files(const struct jobs *jobs, const char *name);
int jobs_create(struct jobs *jobs, const char *name, struct error *err);
/* ENOTEMPTY while it has files of its own. */
int jobs_remove(struct jobs *jobs, const char *name, struct error *err);
bool jobs_is_running(struct jobs *jobs, const char *name);
/* Whether it has a stage with `new`, so that a run without its state would repeat rows. */
bool jobs_has_positions(struct jobs *jobs, const char *name);

/* Acts on a line for `ctl`. After start or rerun, a run is under way on return. */
int jobs_control(struct jobs *jobs, const char *name, const char *line, struct asker *asker,
                 struct error *err);
/* The same for those two, given a list of parameters. */
int jobs_start(struct jobs *jobs, const char *name, bool reruns, struct text given,
               struct asker *asker, struct error *err);
/* Waits for any run to end, and then fails unless the job has succeeded. */
int jobs_wait(struct jobs *jobs, const char *name, struct asker *asker, struct error *err);

enum job_report { REPORT_STATUS, REPORT_JSON, REPORT_ERROR };
void jobs_report(struct jobs *jobs, const char *name, enum job_report report, struct buffer *out);
/* The text of runs.csv. */
int jobs_history(struct jobs *jobs, const char *name, struct buffer *out, struct error *err);
struct path jobs_log(const struct jobs *jobs, const char *name);
/* Returns how much of the run is done, from 0 to 1, and says what it is doing. */
double jobs_progress(struct jobs *jobs, const char *name, struct buffer *doing);

struct job_output {
    const char *name, *path;
    bool is_killed; /* its stage was, in the latest run */
};
/* Appends a job_output for each finished output, and one with no path for each stage's `out`. */
int jobs_outputs(struct jobs *jobs, const char *name, struct arena *arena, struct buffer *outputs,
                 struct error *err);
/* Its size as last made; 0 if a stage could make it, and otherwise -ENOENT. */
int64_t jobs_output_size(struct jobs *jobs, const char *name, const char *output);
/* Runs the stages that it needs, if it is out of date. Returns a descriptor. */
int jobs_open_output(struct jobs *jobs, const char *name, const char *output, struct asker *asker,
                     struct error *err);
int jobs_remove_output(struct jobs *jobs, const char *name, const char *output, struct error *err);
/* Does the same for each @job.stage that a query reads. */
int jobs_refresh_query(struct jobs *jobs, const char *path, struct asker *asker, struct error *err);
