/* `new`: a stage's rows are made of just those of its source that no earlier run has written. */
#pragma once

#include "engine/jobs/output/stage_output.h"

/* Makes the rows, and sets the position that goes with them. May return SOURCE_HAS_NO_FILE. */
int increment_make_rows(struct stage_output *stage_output, struct error *err);
/* Refuses to start an append from nothing while its destination has rows. Takes any stage. */
int increment_check_rerun(struct work *work, struct error *err);

/* These two do the first for each kind of `new`. `position` is their own part, or empty. */
int new_values_make_rows(struct stage_output *stage_output, struct text position,
                         struct error *err);
int new_files_make_rows(struct stage_output *stage_output, struct text position, struct error *err);

/* Makes the stage's rows of stored ones, which stand in for its source. */
int increment_make_rows_of(struct stage_output *stage_output, const char *rows,
                           const char *more_steps, struct error *err);
