/* Paths as values, so that they need no freeing. */
#pragma once

#include "engine/base/error.h"

#include <limits.h>

struct path {
    char text[PATH_MAX];
};

/* A path that does not fit becomes one that every call refuses as too long. */
PRINTF_LIKE(1) struct path path_of(const char *format, ...);
/* `folder` may be "". */
struct path path_join(const char *folder, const char *name);
/* Without its last name, and so "" if it has only one. */
struct path path_parent(const char *path);
/* Its last name, which it borrows. */
static inline const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Name by name, so that a folder's files stay together. */
int path_compare(const char *x, const char *y);
