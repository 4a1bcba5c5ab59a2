/*
 * The Spark applications of one run of a job, one for each master. The first stage that needs one
 * starts it, and every stage has its own connection to its driver. Any thread may connect.
 */
#pragma once

#include "engine/jobs/runner/runner.h"

/* Starts zeroed. */
struct spark_sessions {
    pthread_mutex_t lock;
    struct spark_session *first;
};

/* Returns a socket that does not block. Closing it cancels whatever it has asked for. */
int spark_connect(struct work *work, const struct spark_session **out, struct error *err);
/* Puts the last of what Spark itself has said into the job's log. */
void spark_copy_log_end(const struct spark_session *session, struct work *work);
/* Stops the applications, and leaves no process of theirs on this machine. */
void spark_sessions_end(struct spark_sessions *sessions);
