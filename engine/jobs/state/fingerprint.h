/* What a stage's outputs depend on, as keys that differ when it may give others. */
#pragma once

#include "engine/jobs/state/state.h"

#include <glob.h>

struct fingerprint {
    struct cache_key key;
    bool reads_server; /* so the key does not cover all that it reads */
};

/* The keys that decide what it makes, and the files that its commands and schema may use. */
int fingerprint_definition(const struct work *work, const struct job *job,
                           const struct job_spec *spec, struct cache_key *out, struct error *err);
/* The files that its query reads. Another stage's output counts by its rows alone. */
int fingerprint_inputs(struct work *work, const struct job_spec *spec, struct fingerprint *out,
                       struct error *err);
/* Whether it is to run: its conditions, what they read, and which of its needs have outputs. */
int fingerprint_gate(struct work *work, const struct job *job, const struct job_spec *spec,
                     struct fingerprint *out, struct error *err);

/* Whether the stage ended as it would end now, if its needs did too and no command or server is
 * taken to have changed. */
bool stage_is_current(struct work *work, const struct job *job, const struct job_spec *spec,
                      bool asks_servers);
/* The same for the wanted stages of a linked spec, which with NULL are all. */
bool stages_are_current(const struct job *job, const struct job_spec *spec, const bool *wanted,
                        bool asks_servers);

/* The files that a stage's `schema` may name. The caller calls globfree(), also on failure. */
int schema_files(const char *files, const char *pattern, glob_t *out, struct error *err);

/* Recorded in the place of a stage's inputs, so that it runs again. */
static const struct cache_key INPUTS_UNSTEADY = {{1}}, OUTPUT_REMOVED = {{2}};
