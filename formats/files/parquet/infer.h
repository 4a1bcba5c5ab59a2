/* The schema that holds a result with nothing lost. */
#pragma once

#include "formats/files/typed/survey.h"

/* Whether both give a column the same field, with no need of a structure. */
bool parquet_infers_alike(const struct summary *a, const struct summary *b);
/* Appends the schema as footer_sink_settings() does. It may change the survey's structures. */
void parquet_infer_schema(const struct sink *sink, struct survey *survey, struct buffer *out);
