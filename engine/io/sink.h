/*
 * A sink turns rows into a result. The engine calls begin, then encode for many parts at once,
 * append for each part in order, and commit. It always ends with release, which undoes a result
 * that was not committed. Only encode runs on the workers; it may not change the sink.
 */
#pragma once

#include "engine/base/pool.h"
#include "engine/io/output.h"
#include "engine/vectors/batch.h"
#include "engine/vectors/summary.h"

struct sink {
    const struct sink_type *type;
    struct output *output;
    struct pool *pool; /* for work that follows append; may be NULL */
    uint32_t width;
    const char *const *names;
    const struct summary *summaries; /* one a column, if the type needs them */
    const char *scratch_folder; /* for a sink that needs a file of its own; may not exist yet */
    const void *settings;       /* the type's own, from whoever asked for it; or NULL */
    const struct zone *zone;    /* in which times are to show */
    bool continues;             /* rows have been written before, and so any header */
    void *state;                /* the type's own */
};

struct sink_type {
    const char *extension;
    bool needs_summaries; /* of all the rows, so the result cannot stream */
    bool takes_schema;    /* as its settings, and then needs no summaries */
    bool keeps_markers;   /* without this, a sink that needs summaries gets them as missing */
    enum summary_parts summary_parts;
    bool is_text;    /* so that it may be compressed */
    bool heeds_zone; /* without this, a text sink gets its times as text in that zone */
    char separator;  /* set if a batch may write its own rows as delimited text */
    int (*begin)(struct sink *sink, struct error *err);
    int (*encode)(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err);
    /* A sink has this or `encode`. */
    int (*encode_columns)(const struct sink *sink, const struct columns *columns,
                          struct buffer *part, struct error *err);
    /* The rest are optional. Without append, parts go straight to the output. */
    int (*append)(struct sink *sink, struct text part, struct error *err);
    int (*commit)(struct sink *sink, struct error *err);
    void (*release)(struct sink *sink);
    /*
     * Whether a column is written in the same bytes by either summary. With this, the sink may be
     * begun with the summaries of the first rows; without, all the rows are spooled first.
     */
    bool (*writes_alike)(const struct summary *a, const struct summary *b);
    /*
     * For what summaries do not tell, such as the structure of nested values: a type, or NULL, that
     * is first given all of the spooled rows. It shares the sink's state, and is not released.
     */
    const struct sink_type *(*survey)(const struct sink *sink);
};

/* Encodes the rows by whichever function the sink has. */
int sink_encode(const struct sink *sink, const struct columns *columns, struct buffer *part,
                struct arena *scratch, struct error *err);
int sink_encode_cells(const struct sink *sink, const struct cells *cells, struct buffer *part,
                      struct arena *scratch, struct error *err);
