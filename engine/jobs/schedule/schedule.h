/* What the files that start, run and wait for jobs share. */
#pragma once

#include "engine/jobs/state/state.h"

/* waits.c */
void asker_identify(struct asker *asker); /* sets own_job */
/* With the lock held. Returns -WOULD_WAIT, unless the wait could never end. */
int job_await_change(struct job *job, struct asker *asker, struct error *err);

/* run.c */
/* With the lock held, and no run under way. */
struct job_run *run_claim(struct job *job, enum run_kind kind, struct error *err);
/* Keeps runs away while the job's files change. Takes the lock itself. */
struct job_run *run_claim_idle(struct job *job, struct error *err);
void run_release(struct job_run *run);
/* Sets up what is the same for all the work of a run. */
struct work run_work(struct job_run *run, const struct stage_spec *stage,
                     struct progress *progress);
/* Starts a claimed run, of all stages or of those that `target` needs. Releases it on failure. */
int run_launch(struct job_run *run, const char *target, struct error *err);
void run_kill(struct job_run *run); /* with the lock held */

/* record.c: what the state database keeps of a run. */
int run_record_beginning(struct job_run *run, struct error *err);
/* Inside the transaction that records how the stage ended. */
void run_record_stage(const struct stage_run *stage, const struct stage_entry *entry,
                      struct error *err);
/* For a scheduled run that could not begin, since nobody is there to be told. */
void run_record_refusal(struct job_run *run, const struct error *cause);
/* Records how it ended, and makes that the job's state. */
void run_conclude(struct job_run *run);

/* hooks.c: calls on_failure or on_success, once the run has concluded. */
void run_call_hook(struct job_run *run);

/* scheduler.c */
int job_enable(struct job *job, const struct job_spec *spec, struct error *err);
int job_disable(struct job *job, struct error *err);

/* changes.c: for schedule = change. */
struct watched_inputs {
    struct cache_key key; /* differs once a file does */
    bool has_source, has_file, is_remote;
};
/* Fails if the files could not be listed just now. */
int job_look_at_inputs(const struct job *job, const struct job_spec *spec,
                       struct watched_inputs *out, struct error *err);

/* job_files.c: copies the job's files for a run. */
int run_copy_files(struct job_run *run, struct error *err);
/* check.c: finds what is sure to fail, short of running anything. */
int job_check(struct job *job, const struct job_spec *spec, const char *files, struct error *err);
/* stage.c: takes a stage whose needs have ended to its own end. */
void stage_perform(struct stage_run *stage);
/* report.c */
void job_report(struct job *job, enum job_report report, struct buffer *out);
/* log.c */
extern const struct observer job_observer; /* for the work of a stage_run */
int run_open_log(struct job_run *run, struct error *err);
PRINTF_LIKE(3) void run_log(struct job_run *run, bool is_routine, const char *format, ...);
