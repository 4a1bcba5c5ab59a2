#pragma once

#include "engine/exec/core/pipeline.h"
#include "engine/exec/scan/table.h"
#include "engine/io/condition.h"

/* The simple conditions of the pipeline's first filters. Fewer, if memory runs out. */
struct conditions pushdown_conditions(const struct pipeline *pipeline,
                                      const struct column_map *column_map, struct arena *arena);
