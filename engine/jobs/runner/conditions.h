/* The queries of a stage that are asked only whether they have a row. */
#pragma once

#include "engine/jobs/runner/runner.h"

/* These two return 1 or 0. */
int work_has_row(struct work *work, const char *path, struct error *err);
/* For the query of one of the stage's keys, with its retries. */
int condition_has_row(struct work *work, enum stage_key key, struct error *err);

/* Applies fail_if and fail_unless, with the stage's own rows read from that source. */
int conditions_check_rows(struct work *work, const char *own_rows, struct error *err);
