/* `partition` into files, as journal.h lays that out. A token serves for one attempt only. */
#pragma once

#include "engine/jobs/output/stage_output.h"

/* Fails if the write is sure to be refused, and otherwise makes it and commits it. */
int partitioned_write(struct stage_output *stage_output, const char *token, struct error *err);
/* Finishes a write that was committed and returns 1, or else undoes it and returns 0. */
int partitioned_settle(struct work *work, const char *token, struct error *err);
