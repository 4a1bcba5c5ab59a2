#pragma once

#include "engine/exec/table.h"
#include "engine/rows/condition.h"

/* The simple conditions of the plan's first filters. Fewer, if memory runs out. */
struct conditions pushdown_conditions(const struct plan *plan, const struct layout *layout,
                                      struct arena *arena);
