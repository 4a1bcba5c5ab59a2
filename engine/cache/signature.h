/*
 * What decides the outcome of a scan's tasks, apart from the bytes read. Queries that differ only
 * after their first grouping or top-k have the same signature, and so share partial results.
 */
#pragma once

#include "engine/cache/key.h"
#include "engine/exec/scan/scan.h"

/*
 * `last` is the operator that ends the scan; with no relation, the scan is for columns' names.
 * False if the tasks' outcomes depend on each other, or on something that no key vouches for.
 */
bool signature_of_scan(const struct scanner *scanner, const struct plan *plan, struct route route,
                       const struct oper *last, struct cache_key *out);
/* The same for one file: its dialect, where its columns go, and what is used of its path. */
uint64_t signature_of_file(const struct scanner *scanner, const struct table_file *file);
