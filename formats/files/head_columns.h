/* Finds the columns of a format whose records name them, by running its own scan over the head. */
#pragma once

#include "engine/io/format.h"

/*
 * The schema has its syntax, and `offset` is its first record. A fault in the head is the scan's to
 * report, unless it leaves nothing to plan a query with. `offset` is then set as by a probe.
 */
int head_columns_find(int (*scan)(struct scan *scan), struct input *input,
                      const struct read_options *options, struct file_schema *file_schema,
                      uint64_t *offset, struct error *err);
