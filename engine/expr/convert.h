/* Applies a conversion to those rows of a vector that need it. */
#pragma once

#include "engine/expr/call.h"

typedef struct value converter(struct eval *eval, const struct expr *expr, struct value value);

/* Converts the odd rows of a vector whose regular ones are right, or else all rows. */
ALWAYS_INLINE const struct vector *convert(struct eval *eval, const struct expr *expr,
                                           const struct vector *vector, uint32_t count,
                                           bool is_right, converter *function)
{
    uint32_t odd_count = 0;
    FOR_ODD_ROWS (row, vector, count)
        odd_count++;
    if (is_right && odd_count <= count / 2) {
        struct vector *out = odd_count ? vector_alias(vector, count, eval->arena) : NULL;
        FOR_ODD_ROWS (row, vector, out ? count : 0)
            vector_set_cell(out, row, function(eval, expr, vector->cells[row]));
        return out ? out : odd_count ? &VECTOR_MISSING : vector;
    }
    struct value *cells = arena_alloc(eval->arena, count * sizeof *cells);
    if (!cells)
        return &VECTOR_MISSING;
    vector_to_cells(vector, count, cells);
    for (uint32_t row = 0; row < count; row++)
        cells[row] = function(eval, expr, cells[row]);
    return vector_of_cells(cells, count, eval->arena);
}
