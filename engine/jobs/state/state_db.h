/* What jobs remember, in SQLite. A change is durable on return. Any thread may call these. */
#pragma once

#include "engine/io/source.h"
#include "engine/jobs/storage/disk.h"

#include <jansson.h>

/* Stored by name. */
enum job_state {
    STATE_NEW,
    STATE_WAITING,
    STATE_RUNNING,
    STATE_SUCCEEDED,
    STATE_FAILED,
    STATE_DEPENDENT_FAILED,
    STATE_SKIPPED,
    STATE_KILLED,
    STATE_COUNT,
};
extern const char *const STATE_NAMES[STATE_COUNT];

/* A round is one `start` or `rerun`, with every `start` that resumes it until it succeeds. */
struct job_entry {
    enum job_state state;
    int64_t round;
    bool is_unfinished, is_rerun; /* of that round */
    struct error error;
};

/* How a stage last ended, and what its outputs were made from. */
struct stage_entry {
    enum job_state state;
    bool reused;
    char reason[256];
    char last_status[256]; /* that a command reported */
    struct error error;
    struct id output;
    struct cache_key definition, inputs, gate; /* see fingerprint.h */
    bool reads_server;
    int64_t round, rows, nanos;
    struct id staged; /* outputs whose write to `into` may have begun */
    struct cache_key staged_for;
};

/* A stage's latest write to one destination. */
struct write_entry {
    struct id token; /* empty if there was none */
    enum write_mode mode;
    struct cache_key digest;
    int64_t round;
    bool is_done; /* if not, it may or may not have been committed */
};

struct write_name {
    const char *job, *stage, *destination;
};

struct state_db;

struct job_reader {
    bool has_run; /* as something other than the state database shows */
    struct job_entry *entry;
    /* Takes over the counters, which may be NULL. */
    int (*stage)(void *context, const char *stage, const struct stage_entry *entry,
                 json_t *counters, struct error *err);
    void (*rest)(void *context, struct error *err); /* reads the other tables */
    void *context;
};

/* What is stored of a job is absent, damaged or older than its last run. */
enum { JOB_STATE_LOST = 1 };

/* These three are for one thread, before the database is shared. */
int state_db_open(const char *folder, bool may_create, struct state_db **out, struct error *err);
/* Appends the names, as const char *. */
int state_db_job_names(struct state_db *state_db, struct arena *arena, struct buffer *names,
                       struct error *err);
/* May return JOB_STATE_LOST, and then what it gave the reader is not to be used. */
int state_db_read_job(struct state_db *state_db, const char *job, const struct job_reader *reader,
                      struct error *err);
void state_db_close(struct state_db *state_db); /* accepts NULL */

/* The changes between these two are to one job, and hold together or not at all. `err` carries the
 * first failure. */
void state_db_begin(struct state_db *state_db, struct error *err);
void state_db_put_job(struct state_db *state_db, const char *job, const struct job_entry *entry,
                      struct error *err);
void state_db_put_stage(struct state_db *state_db, const char *job, const char *stage,
                        const struct stage_entry *entry, const json_t *counters, struct error *err);
void state_db_put_write(struct state_db *state_db, struct write_name name,
                        const struct write_entry *entry, struct error *err);
void state_db_drop_stage(struct state_db *state_db, const char *job, const char *stage,
                         struct error *err);
void state_db_drop_job(struct state_db *state_db, const char *job, struct error *err);
int state_db_commit(struct state_db *state_db, struct error *err);

int state_db_forget_job(struct state_db *state_db, const char *job, struct error *err);
int state_db_get_write(struct state_db *state_db, struct write_name name, struct write_entry *out,
                       struct error *err);
