/* One attempt at one shell command, under the Hadoop Streaming contract. */
#pragma once

#include "engine/jobs/runner/runner.h"

struct command {
    struct work *work;
    const char *line;       /* for /bin/sh */
    const char *task;       /* its name in the log */
    char *const *variables; /* NAME=value, ending with NULL, to add to the environment; or NULL */
    int input;              /* a file, which it reads from the start */
    uint64_t input_returns; /* how many of its fields end with a CR */
    bool keeps_returns;     /* in its output, which has a format that knows them */
    int64_t deadline;       /* on the monotonic clock, or 0 */
    const _Atomic bool *abandoned;
    json_t *counters; /* gets those that it reports */
    /* Takes whole lines of its output, each ended by a newline, with slack after the last. */
    int (*take)(void *owner, struct text lines, struct error *err);
    void *owner;
};

/* Runs it in a folder of its own, among links to the job's files. Leaves no process behind. */
int command_run(const struct command *command, struct error *err);
