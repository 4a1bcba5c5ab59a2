/*
 * The store of local folders. One folder is the root; several appear under their base names. It
 * reaches files with the thread's credentials, and shows no siftfs mount below a root.
 */
#pragma once

#include "engine/base/arena.h"
#include "engine/io/store.h"

#include <sys/stat.h>

struct store *local_store_open(char *const *folders, int count, struct error *err);
/* Makes a folder, which must exist, no input. Call before the store is shared. */
int local_store_exclude(struct store *store, const char *folder, struct error *err);
void local_store_close(struct store *store); /* accepts NULL */

/* The full path of a file, for a library that opens files itself. NULL if `store` is not local. */
const char *local_store_full_path(struct store *store, const char *path, struct arena *arena);

/*
 * The files as they are: a last name that is a link is not followed. A failure is negative errno.
 * For the root above several folders, `out` is left as it was.
 */
int local_store_lstat(struct store *store, const char *path, struct stat *out);
int local_store_open_file(struct store *store, const char *path);
ssize_t local_store_read_link(struct store *store, const char *path, char *target, size_t size);
int local_store_access(struct store *store, const char *path, int mask);

/* Where a path lies, for the *at() calls. False for the root above several folders, or no folder.
 */
struct local_place {
    int folder;
    const char *path;
};
bool local_store_locate(struct store *store, const char *path, struct local_place *out);
