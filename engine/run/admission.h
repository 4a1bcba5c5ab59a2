/*
 * Decides which runs may be under way, so that threads and memory stay bounded. Runs of about one
 * size share a lane, and wait only for one another. In a lane, users take turns. A run that is
 * stalled on something outside the process does not keep its place. Any thread may call these.
 */
#pragma once

#include "engine/run/request.h"

enum lane { LANE_TINY, LANE_SMALL, LANE_LARGE, LANE_HUGE, LANE_SERVERS, LANE_STAGES, LANES };

/* One run's place. It is the admission's from admission_apply() until admission_leave(). */
struct ticket {
    enum lane lane;
    size_t bytes; /* of memory that it needs, besides the rows that it can spill */
    const struct progress *progress;
    /*
     * Ends its wait, because it is admitted or has been cancelled. It is called on any thread, with
     * no lock held, and may leave.
     */
    void (*admit)(struct ticket *ticket);
    _Atomic pid_t thread; /* that runs it; to be set once it has begun */

    struct ticket *next, *next_admitted; /* these are under the admission's lock */
    uint64_t user, turn;
    unsigned idle_looks;
    size_t reserved_bytes;
};

struct admission *admission_start(struct engine *engine, struct error *err);
void admission_stop(struct admission *admission); /* accepts NULL; all must have left */

/* Sets the lane and the bytes for a request whose inputs have been listed. */
void ticket_size(struct ticket *ticket, const struct request *request);
/* True if it is admitted at once. Otherwise its `admit` is called later. */
bool admission_apply(struct admission *admission, struct ticket *ticket);
void admission_leave(struct admission *admission, struct ticket *ticket);
/* Lets go of the waiting tickets that have been cancelled, without the usual delay. */
void admission_review(struct admission *admission);
unsigned admission_queued(const struct admission *admission);

/* Runs a request that is listed on the calling thread, once it is admitted or has been cancelled.
 */
void admission_run_request(const struct request *request, const struct progress *progress,
                           void (*run)(void *argument), void *argument);
/* The same for a job's stage. */
void admission_run_stage(struct admission *admission, const struct progress *progress,
                         void (*run)(void *stage), void *stage);
