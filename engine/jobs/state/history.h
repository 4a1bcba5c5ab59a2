/* A job's last runs and its schedule, in the state database. Times are nanoseconds since 1970. */
#pragma once

#include "engine/jobs/state/state_db.h"

enum { LIMIT_RUNS_KEPT = 1000 };

struct run_entry {
    int64_t number; /* from 1; 0 if there has been none */
    int64_t started;
    const char *trigger;
    struct text parameters; /* as in a header's `to_keep` */
};

/* A stage's part in a run. A run that was refused has one with no name. */
struct history_row {
    uint32_t place;
    const char *stage, *state, *error;
    bool reused;
    int64_t started, nanos, rows;
};

/* These two go inside a transaction, in this order. Either may be repeated. */
void history_put_run(struct state_db *state_db, const char *job, const struct run_entry *run,
                     struct error *err);
void history_put_row(struct state_db *state_db, const char *job, int64_t run,
                     const struct history_row *row, struct error *err);

/* It is called with the database's lock held, and what it is given lasts until it returns. */
typedef void history_visitor(void *context, const struct run_entry *run,
                             const struct history_row *row, struct error *err);
/* Oldest first. With `only_last`, just one row of the latest run. */
int history_visit(struct state_db *state_db, const char *job, bool only_last,
                  history_visitor *visit, void *context, struct error *err);

struct schedule_entry {
    bool is_enabled;
    int64_t due;             /* or NEVER */
    bool is_pending;         /* the run that it last started has not ended */
    struct cache_key basis;  /* of what in the job file `due` and `inputs` come of */
    struct cache_key inputs; /* as they were when `change` last started a run */
};

#define NEVER INT64_MAX

/* Inside a transaction. Without `switches`, it neither enables nor disables. */
void schedule_entry_put(struct state_db *state_db, const char *job,
                        const struct schedule_entry *entry, bool switches, struct error *err);
int schedule_entry_get(struct state_db *state_db, const char *job, struct schedule_entry *out,
                       struct error *err);
