/* The schema that holds a result with nothing lost. */
#pragma once

#include "formats/files/typed/survey.h"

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
