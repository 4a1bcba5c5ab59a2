/*
 * What the files of engine/jobs share. One lock guards it all, and is never held across a sync
 * or a wait for a server. A change goes to the state database first, and only then shows here.
 *
 * The state folder holds:
 *   ledger.sqlite  the state database
 *   files/JOB/     the job's own files
 *   logs/JOB
 *   stamps/JOB     shows whether the state database has all that the job did
 *   outputs/ID/    what one run of a stage made: `rows`, a file or a folder of them, and `out/`
 *   runs/ID/       for a run under way: `files/` as at its start, and its commands' folders
 */
#pragma once

#include "engine/jobs/runner/runner.h"
#include "engine/jobs/spark/session.h"
#include "engine/jobs/state/history.h"
#include "engine/jobs/state/jobs.h"

/* In a folder of outputs/: for what only the making and the write need. */
#define STAGE_SCRATCH "scratch"
/* The one file there that is not in the format of stored rows. */
#define SCRATCH_BYTES "bytes"

struct stage_record {
    struct stage_record *next;
    struct stage_entry entry;
    json_t *counters;  /* or NULL */
    struct id damaged; /* the output that was last found so */
    /* For those who wait for it: how it ended, and in which run. */
    struct error verdict;
    uint64_t verdict_serial;
    char name[];
};

struct job {
    struct job *next;
    struct jobs *jobs;
    unsigned references;
    struct job_entry entry;
    int64_t run_number, run_started; /* of the latest in its history */
    struct buffer kept_parameters;   /* likewise */
    struct schedule_entry schedule;
    bool has_scheduler;   /* a thread that starts its runs */
    struct error refusal; /* of the last word written to ctl */
    bool is_start_refused;
    bool is_lost; /* see JOB_STATE_LOST; entry.error says so, and only `rerun` may run it */
    struct stage_record *records; /* the list changes only in the hands of `run` */
    struct job_run *run;
    uint64_t serial;             /* of the latest run */
    struct wait_list for_change; /* the end of a stage or of the run */
    char name[];
};

enum run_kind {
    RUN_START,
    RUN_RERUN,
    RUN_ON_DEMAND, /* just the stages that an output needs */
    RUN_NOTHING,   /* only keeps other runs away */
};

struct stage_run {
    struct work work;
    struct job_run *run;
    struct stage_record *record;
    struct progress progress;
    pthread_t thread;
    bool is_wanted, is_started, is_running, is_ended, is_joined;
    enum job_state state; /* once ended */
    int64_t began;        /* by the wall clock, once started */
    /* While it is running. */
    int64_t started_nanos;
    _Atomic uint64_t rows_to_write; /* by a write that is under way; else 0 */
    char reason[256], note[256], last_status[256];
    json_t *counters;
    _Atomic size_t logged_bytes;
};

struct job_run {
    struct job *job;
    enum run_kind kind;
    struct buffer given; /* parameters */
    bool is_scheduled;
    bool resumes; /* an unfinished round; before it has begun, whether it may */
    struct run_entry history;
    struct schedule_entry schedule; /* if it is scheduled: the job's, as of its beginning */
    _Atomic int64_t again_at;       /* when rows that it left will be ready; or 0 */
    bool has_concluded;             /* so that only a hook is still at work */
    struct job_spec spec;
    struct stage_run *stages; /* NULL until it has begun */
    struct job_entry entry;   /* the job's, as this run found or made it */
    struct path folder, files, stage_prefix;
    int log;
    _Atomic bool killed;
    struct key_table output_names;
    struct spark_sessions spark_sessions;
    struct error failure; /* the first */
};

struct jobs {
    struct store store; /* the inputs, and the stages' outputs */
    struct store *inputs;
    struct catalog *catalog;
    struct engine *engine;
    struct jobs_settings settings;
    struct buffer given_job; /* the text of settings.job_file, read once */
    struct state_db *state_db;
    int folder_lock;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct job *first;
    struct asker *askers; /* that wait */
    unsigned threads;     /* of runs */
    bool is_stopping;
};

static inline void jobs_unlock(struct jobs *const *jobs)
{
    pthread_mutex_unlock(&(*jobs)->lock);
}
/* Holds the lock until the end of the block. */
#define HOLD_LOCK(of)                                                                              \
    __attribute__((cleanup(jobs_unlock))) struct jobs *const locked = (of);                        \
    pthread_mutex_lock(&locked->lock)

/* jobs.c */
struct job *job_add(struct jobs *jobs, const char *name, struct error *err);
struct job *job_take(struct jobs *jobs, struct text name, struct error *err);
void job_drop_locked(struct job *job);
void job_drop(struct job *const *job); /* accepts a NULL job */
#define SCOPED_JOB __attribute__((cleanup(job_drop))) struct job
/* With the lock held. Adding gives NULL if memory runs out. */
struct stage_record *job_record(const struct job *job, struct text stage);
struct stage_record *job_add_record(struct job *job, const char *stage);
/* A copy of how the stage last ended. */
struct stage_entry job_stage_entry(const struct job *job, struct text stage);
void record_free(struct jobs *jobs, struct stage_record *record); /* and its outputs */
void job_clear_records(struct job *job);                          /* but not their outputs */
/* Parameters that are not given get their defaults or, with `keeps`, their last run's values. */
int job_parse_spec(const struct job *job, struct text given, bool keeps, struct job_spec *spec,
                   struct error *err);
/* As the job's outputs were made. */
int job_load_spec(const struct job *job, struct job_spec *spec, struct error *err);
/* Makes the run the job's latest. Takes the lock. */
void job_note_run(struct job *job, const struct run_entry *run, struct error *err);
/* These two need that no run is under way. */
int job_erase(struct job *job, struct error *err);
void jobs_free(struct jobs *jobs);

struct path output_folder(const struct jobs *jobs, struct id output);
void output_discard(const struct jobs *jobs, struct id output);

/* load.c: locks the state folder, and reads the jobs in it. */
int jobs_load(struct jobs *jobs, struct error *err);

/* stage_store.c */
extern const struct store stage_store;
/* Whether the path starts with what could be @job.stage or @job.a,b. */
bool stage_path_split(const char *path, struct text *job, struct text *stages);
