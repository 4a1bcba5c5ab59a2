/* The first pass of a sink whose schema has the structure of nested values. */
#pragma once

#include "engine/io/sink.h"
#include "formats/files/typed/structure.h"

/* The start of such a sink's state. */
struct survey {
    struct arena arena;
    struct structure *structures; /* one a column; NULL if none needs one */
    uint64_t clock;
    bool is_extended; /* the rest of the state follows it */
};

/* Whether a column's type takes a structure to tell. */
static inline bool needs_structure(const struct summary *summary)
{
    return summary_type(summary) == COLUMN_NESTED || summary_is_mixed(summary);
}

/* Fits struct sink_type. */
const struct sink_type *survey_structures(const struct sink *sink);
/* Gives the sink a zeroed state of `size` bytes, which starts with any survey that was made. */
void *survey_extend_state(struct sink *sink, size_t size, struct error *err);

static inline bool survey_is_extended(const struct sink *sink)
{
    return sink->state && ((const struct survey *)sink->state)->is_extended;
}

void survey_free_state(struct sink *sink);
