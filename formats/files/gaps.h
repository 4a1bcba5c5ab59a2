/* The fixed text that a sink puts before each value of a row, and after the last. */
#pragma once

#include "engine/io/sink.h"

#include <stdlib.h>

/* Starts zeroed. Append a gap to `bytes`, and then end it. */
struct gaps {
    struct buffer bytes;
    struct buffer ends; /* size_t */
};

static inline void gaps_end(struct gaps *gaps)
{
    buffer_append(&gaps->ends, &gaps->bytes.size, sizeof gaps->bytes.size);
    gaps->bytes.failed |= gaps->ends.failed;
}

static inline struct text gap_before(const struct gaps *gaps, size_t column)
{
    const size_t *ends = BUFFER_ITEMS(&gaps->ends, size_t);
    return text_between(gaps->bytes.data + (column ? ends[column - 1] : 0),
                        gaps->bytes.data + ends[column]);
}

/* The release of a sink whose state is one allocation that starts with its gaps. */
static inline void gaps_release(struct sink *sink)
{
    struct gaps *gaps = sink->state;
    if (gaps) {
        buffer_free(&gaps->bytes);
        buffer_free(&gaps->ends);
    }
    free(gaps);
}
