/* Settles the dialects of a schema's columns by running the format's own scan over the head. */
#pragma once

#include "engine/io/format.h"

/* The schema is whole but for its dialects, and `offset` is its first record. Bad records pass. */
int head_dialects_settle(int (*scan)(struct scan *scan), struct input *input,
                         const struct read_options *options, uint64_t offset,
                         struct file_schema *file_schema, struct error *err);

/* A scan of the head that passes over bad records, and ends with 1 at what cannot be passed. */
struct scan head_scan(struct input *input, const struct read_options *options,
                      const struct file_schema *file_schema, struct split *head, struct error *err);
