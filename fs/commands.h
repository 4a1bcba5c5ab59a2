/* The commands. Each returns 0, or negative errno with the error set. */
#pragma once

#include "fs/options.h"

int command_mount(const struct options *options, char *const *folders, int count,
                  const char *mount_point, struct error *err);
int command_query(const struct options *options, char *folder, const char *path, struct error *err);
/* The operands are DIR, JOBFILE, OUTDIR and any NAME=value, and end with NULL. */
int command_run_job(const struct options *options, char *const *operands, bool reruns,
                    struct error *err);
