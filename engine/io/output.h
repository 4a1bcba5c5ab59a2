#pragma once

#include "engine/base/buffer.h"

/* Where a result's bytes go. */
struct output {
    int (*write)(struct output *output, struct text bytes, struct error *err);
};

static inline int output_write_buffer(struct output *output, const struct buffer *bytes,
                                      struct error *err)
{
    return bytes->failed ? error_no_memory(err) : output->write(output, buffer_text(bytes), err);
}
