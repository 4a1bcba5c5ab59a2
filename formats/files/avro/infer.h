/* The schema that holds a result with nothing lost. */
#pragma once

#include "engine/io/sink.h"
#include "formats/files/avro/structure.h"

/* Whether a column's type takes a structure to tell. */
static inline bool avro_needs_structure(const struct summary *summary)
{
    return summary_type(summary) == COLUMN_NESTED || summary_is_mixed(summary);
}

/* Whether both give a column the same field, with no need of a structure. */
bool avro_infers_alike(const struct summary *a, const struct summary *b);

/* Any name as a legal one, which may be empty. NULL when memory runs out. */
const char *avro_legal_name(const char *name, struct arena *arena);

/*
 * Appends a record with one field for each column, in order. `structures` has a place for each
 * column, unless none needs one; they may be changed, in `arena`.
 */
int avro_infer_schema(const struct sink *sink, struct structure *structures, struct arena *arena,
                      struct buffer *out, struct error *err);
