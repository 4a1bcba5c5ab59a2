/* A source's count_below(), for a server. */
#pragma once

#include "engine/io/source.h"

int sql_count_below(struct source *source, const char *path, const char *column, struct value value,
                    int64_t *count, struct error *err);
