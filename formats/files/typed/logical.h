/* The values that floats and logical types stand for. */
#pragma once

#include "formats/files/typed/scalar.h"

enum { MOST_DECIMAL_DIGITS = 1000 };

/* The double with the fewest digits that reads back as this float, so that 1.1 stays 1.1. */
double float_widen(float real);

/* These give VALUE_FAILED, with a reason that ends in a NUL, for what has no such value. */
struct value logical_of_long(const struct scalar_type *type, int64_t number, struct arena *arena);
struct value logical_of_bytes(const struct scalar_type *type, struct text bytes,
                              struct arena *arena);
