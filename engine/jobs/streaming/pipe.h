/* pipe = COMMAND: all of the query's rows go through one command, as a table with a header. */
#pragma once

#include "engine/jobs/runner/runner.h"

/* `file` is where the command's output is to go, and `source` is how a query names that. */
int pipe_run(struct work *work, const char *file, const char *source, struct restartable *rows,
             struct error *err);
