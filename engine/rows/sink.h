/*
 * A sink turns rows into a result. The engine calls begin, then encode for many parts at once,
 * append for each part in order, and commit. It always ends with release, which undoes a result
 * that was not committed. Only encode runs on the workers; it may not change the sink.
 */
#pragma once

#include "engine/rows/batch.h"
#include "engine/rows/summary.h"

/* Where a result's bytes go. */
struct output {
    int (*write)(struct output *output, struct text bytes, struct error *err);
};

struct sink {
    const struct sink_type *type;
    struct output *output;
    uint32_t width;
    const char *const *names;
    const struct summary *summaries; /* one a column, if the type needs them */
    void *state;                     /* the type's own */
};

struct sink_type {
    const char *extension;
    bool needs_summaries; /* the rows are then spooled first, so the result cannot stream */
    enum summary_parts summary_parts;
    char separator; /* set if a batch may write its own rows as delimited text */
    int (*begin)(struct sink *sink, struct error *err);
    int (*encode)(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err);
    /* The rest are optional. Without append, parts go straight to the output. */
    int (*append)(struct sink *sink, struct text part, struct error *err);
    int (*commit)(struct sink *sink, struct error *err);
    void (*release)(struct sink *sink);
};

static inline int output_write_buffer(struct output *output, const struct buffer *bytes,
                                      struct error *err)
{
    return bytes->failed ? error_no_memory(err) : output->write(output, buffer_text(bytes), err);
}
