/* The folder to mount on: whether it will do, and keeping it free of dead mounts. */
#pragma once

#include "engine/base/error.h"

#include <sys/types.h>

/* Fills `full`, of PATH_MAX bytes. Clears a dead siftfs that is there. */
int mount_point_check(const char *given, char *full, struct error *err);
/* Fails if the mount would hide `folder`, which is the `role`. */
int mount_point_check_cover(const char *full, const char *folder, const char *role,
                            struct error *err);

/* A process that unmounts if this one dies. */
struct sweeper {
    pid_t process;
    int lifeline;
};

/* Call before mounting. It holds `state_lock` until it is done, so the next mount is safe from it.
 */
int sweeper_start(struct sweeper *sweeper, const char *full, int state_lock, struct error *err);
void sweeper_stop(const struct sweeper *sweeper);
