/* Queries that are written one step a line: in a .sift file, or below a job's "query =". */
#pragma once

#include "engine/query/query.h"

/* Sets `out` to the text of a .sift file, from the tree if it is there. 0 if it is no file. */
int saved_load(const struct catalog *catalog, struct query_tree *tree, const char *path,
               struct text *out, struct error *err);
/* Takes lines up to one that is no comment and not empty, and counts them. Empty at the end. */
struct text saved_take_line(struct text *rest, unsigned *number);
