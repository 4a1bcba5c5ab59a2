/* Settles the styles of a shape's columns by running the format's own scan over the head. */
#pragma once

#include "engine/io/format.h"

/* The shape is whole but for its styles, and `offset` is its first record. Bad records pass. */
int head_styles_settle(int (*scan)(struct scan *scan), struct input *input,
                       const struct read_options *options, uint64_t offset, struct shape *shape,
                       struct error *err);

/* A scan of the head that passes over bad records, and ends with 1 at what cannot be passed. */
struct scan head_scan(struct input *input, const struct read_options *options,
                      const struct shape *shape, struct split *head, struct error *err);
