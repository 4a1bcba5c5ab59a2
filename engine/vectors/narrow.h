#pragma once

#include "engine/vectors/vector.h"

/*
 * value_narrow() for every row. `is_verbatim`, unless NULL, is set if the result is known to print
 * just as the vector does, which spares printing it.
 */
const struct vector *vector_narrow(const struct vector *vector, uint32_t count, bool *is_verbatim,
                                   struct arena *arena);
