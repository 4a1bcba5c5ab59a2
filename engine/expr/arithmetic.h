#pragma once

#include "engine/query/expr.h"

/* The double nearest to the quotient. The divisor is not zero. */
double exact_ratio(int128 dividend, int128 divisor);
/*
 * Applies +, -, *, div or mod to two numbers, exactly where both are decimals.
 * False on overflow, and for a divisor of zero.
 */
bool number_apply(enum op op, struct value a, struct value b, struct arena *arena,
                  struct value *out);
