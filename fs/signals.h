/* SIGTERM, SIGINT and SIGHUP end a mount with status 0, whenever they come. */
#pragma once

#include "fs/mount.h"

/* While there is nothing to unmount, they end the process at once. One that is ignored stays so. */
void signals_exit_at_once(void);

/* Call before mounting. They wait from here on, so that they cut no step short. */
void signals_hold(void);

/* Runs the session's loop until it ends or one of them comes, and returns what the loop does. */
int signals_run_loop(struct fuse_session *session, struct fuse_loop_config *config);
