/*
 * How far a stage with `new` has read its source, as bytes that only it understands. A position is
 * pending for as long as its write is in doubt, and holds once that is known to be committed.
 */
#pragma once

#include "engine/jobs/state/state_db.h"

enum { LIMIT_POSITION_BYTES = 512 << 20 };

/* These three go inside a transaction. A write that has no position gives an empty one. */
void positions_put(struct state_db *state_db, struct write_name name, struct text position,
                   bool is_pending, struct error *err);
void positions_commit_pending(struct state_db *state_db, struct write_name name, struct error *err);
void positions_forget(struct state_db *state_db, const char *job, struct error *err);

/* Appends the one that holds, if there is any. */
int positions_get(struct state_db *state_db, struct write_name name, struct buffer *out,
                  struct error *err);
/* Appends the names of the job's stages that have written there, as const char *. */
int positions_list_writers(struct state_db *state_db, struct write_name name, struct arena *arena,
                           struct buffer *stages, struct error *err);
