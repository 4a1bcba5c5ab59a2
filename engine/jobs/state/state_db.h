/* What jobs remember, in SQLite. A change is durable on return. Any thread may call these. */
#pragma once

#include "engine/io/source.h"
#include "engine/jobs/spec/disk.h"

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

struct ledger;

struct ledger_reader {
    int (*job)(void *context, const char *job, const struct job_entry *entry, struct error *err);
    /* Takes over the counters, which may be NULL. */
    int (*stage)(void *context, const char *job, const char *stage, const struct stage_entry *entry,
                 json_t *counters, struct error *err);
    void *context;
};

int ledger_open(const char *path, struct ledger **out, struct error *err);
int ledger_read(struct ledger *ledger, const struct ledger_reader *reader, struct error *err);
void ledger_close(struct ledger *ledger); /* accepts NULL */

/* The changes between these two hold together or not at all. `err` carries the first failure. */
void ledger_begin(struct ledger *ledger, struct error *err);
void ledger_put_job(struct ledger *ledger, const char *job, const struct job_entry *entry,
                    struct error *err);
void ledger_put_stage(struct ledger *ledger, const char *job, const char *stage,
                      const struct stage_entry *entry, const json_t *counters, struct error *err);
void ledger_put_write(struct ledger *ledger, struct write_name name,
                      const struct write_entry *entry, struct error *err);
void ledger_drop_stage(struct ledger *ledger, const char *job, const char *stage,
                       struct error *err);
void ledger_drop_job(struct ledger *ledger, const char *job, struct error *err);
int ledger_commit(struct ledger *ledger, struct error *err);

int ledger_get_write(struct ledger *ledger, struct write_name name, struct write_entry *out,
                     struct error *err);
