/* The store of local folders. One folder is the root; several appear under their base names. */
#pragma once

#include "engine/base/arena.h"
#include "engine/rows/store.h"

struct store *local_store_open(char *const *folders, int count, struct error *err);
/* Makes a folder, which must exist, no input. Call before the store is shared. */
int local_store_exclude(struct store *store, const char *folder, struct error *err);
void local_store_close(struct store *store); /* accepts NULL */

/* The full path of a file, for a library that opens files itself. NULL if `store` is not local. */
const char *local_store_full_path(struct store *store, const char *path, struct arena *arena);

/* Where a path lies, for the *at() calls. False for the root above several folders, or no folder.
 */
struct local_place {
    int folder;
    const char *path;
};
bool local_store_locate(struct store *store, const char *path, struct local_place *out);
