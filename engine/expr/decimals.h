/* What the kernels on numbers share. */
#pragma once

#include "engine/vectors/vector.h"

/* No value's magnitude is above 2 to this power. */
unsigned decimals_bits(const struct vector *decimals, uint32_t count);

struct aligned {
    const int64_t *a, *b;
    uint32_t scale;
    unsigned bits;
};

/* Brings two vectors of VALUE_DECIMAL to one scale, within 61 bits. False if they do not fit. */
bool decimals_align(const struct vector *a, const struct vector *b, uint32_t count,
                    struct arena *arena, struct aligned *out);
/* The nearest double to each number. NULL if memory runs out. */
const double *decimals_as_reals(const struct vector *numbers, uint32_t count, struct arena *arena);
