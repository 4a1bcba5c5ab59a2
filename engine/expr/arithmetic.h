#pragma once

#include "engine/query/expr.h"

/*
 * Applies +, -, *, div or mod to two numbers, exactly where both are decimals.
 * False on overflow, and for a divisor of zero.
 */
bool number_apply(enum op op, struct value a, struct value b, struct arena *arena,
                  struct value *out);
