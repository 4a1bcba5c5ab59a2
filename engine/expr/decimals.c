#include "engine/expr/decimals.h"

enum { MOST_ALIGNED_BITS = 61, DOUBLE_BITS = 53 };

KERNEL uint64_t unite_magnitudes(const int64_t *units, size_t count)
{
    uint64_t all = 1;
    for (size_t i = 0; i < count; i++)
        all |= (uint64_t)(units[i] ^ units[i] >> 63);
    return all;
}

unsigned decimals_bits(const struct vector *decimals, uint32_t count)
{
    return 64 - (unsigned)__builtin_clzll(
                    unite_magnitudes(decimals->units, decimals->is_constant ? 1 : count));
}

KERNEL void multiply_by(const int64_t *restrict units, int64_t factor, size_t count,
                        int64_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = units[i] * factor;
}

static const int64_t *rescale(const struct vector *decimals, uint32_t count, struct arena *arena,
                              struct aligned *aligned)
{
    int64_t factor = POWERS_OF_TEN[aligned->scale - decimals->scale];
    unsigned bits =
        decimals_bits(decimals, count) + (factor > 1 ? 64 - __builtin_clzll((uint64_t)factor) : 0);
    aligned->bits = MAX(aligned->bits, bits);
    if (bits > MOST_ALIGNED_BITS || factor == 1)
        return bits > MOST_ALIGNED_BITS ? NULL : decimals->units;
    int64_t *units = arena_alloc(arena, count * sizeof *units);
    if (units)
        multiply_by(decimals->units, factor, count, units);
    return units;
}

bool decimals_align(const struct vector *a, const struct vector *b, uint32_t count,
                    struct arena *arena, struct aligned *out)
{
    *out = (struct aligned){.scale = MAX(a->scale, b->scale)};
    return a->type == VALUE_DECIMAL && b->type == VALUE_DECIMAL &&
           (out->a = rescale(a, count, arena, out)) && (out->b = rescale(b, count, arena, out));
}

KERNEL void divide_by(const int64_t *restrict units, double divisor, size_t count,
                      double *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (double)units[i] / divisor;
}

const double *decimals_as_reals(const struct vector *numbers, uint32_t count, struct arena *arena)
{
    if (numbers->type == VALUE_DOUBLE)
        return numbers->reals;
    double *reals = arena_alloc(arena, count * sizeof *reals);
    if (reals && numbers->type == VALUE_DECIMAL && decimals_bits(numbers, count) <= DOUBLE_BITS)
        divide_by(numbers->units, (double)POWERS_OF_TEN[numbers->scale], count, reals);
    else
        for (uint32_t row = 0; reals && row < count; row++)
            reals[row] = exact_to_double(vector_exact(numbers, row));
    return reals;
}
