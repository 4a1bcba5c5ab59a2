/* A batch of regular records: nothing but their block and its index, until a column is asked for.
 */
#pragma once

#include "engine/rows/style.h"
#include "formats/csv/dialect.h"
#include "formats/csv/index.h"

struct fields {
    struct batch batch;
    const struct dialect *dialect;
    const uint8_t *styles;
    const char *block;
    uint64_t block_offset;
    const struct index *index;   /* ends[-1] is -1, as if a line ended just before the block */
    uint32_t firsts[BATCH_ROWS]; /* each row's first field, as a place in the index */
};

extern const struct batch_ops fields_ops;
