/* Puts a job's outputs into a folder of the user's. */
#pragma once

#include "engine/jobs/state/jobs.h"

struct export_place {
    const char *folder;
    struct cache_key job; /* marks the files as this job's */
    bool may_link;        /* the originals are about to go */
};

/* Each appears whole. What the job put there before, and has not made this time, is removed. */
int export_outputs(const struct export_place *place, const struct job_output *outputs, size_t count,
                   struct error *err);
