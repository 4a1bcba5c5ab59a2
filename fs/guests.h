/*
 * allow_other. Everybody but the user who mounted is a guest, whose requests are served with their
 * own credentials (engine/base/credentials.h). An open file is anybody's who is handed it, as
 * elsewhere.
 */
#pragma once

#include "fs/mount.h"

/* Takes the place of mount_ops. A request that it does not name is served to nobody. */
struct fuse_lowlevel_ops guests_ops(void);

/* Gives guests the input folders, and only the owner the named sources and the jobs' outputs. */
struct guest_store {
    struct store base;
    struct store *of_owner, *of_guests;
};
struct guest_store guest_store_of(struct store *of_owner, struct store *of_guests);
