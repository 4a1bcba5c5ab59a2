/* A batch of regular records: nothing but their block and its index, until a column is asked for.
 */
#pragma once

#include "engine/values/dialect.h"
#include "formats/files/csv/index.h"
#include "formats/files/csv/syntax.h"

struct fields {
    struct batch batch;
    const struct syntax *syntax;
    const struct read_options *options;
    const uint8_t *dialects;
    bool may_have_nulls; /* the block may, as \N or a word of read:null= */
    const char *block;
    uint64_t block_offset;
    const struct index *index; /* ends[-1] is -1, as if a line ended just before the block */
    uint32_t stride; /* from each row's first field to the next row's, or 0 if that varies */
    uint32_t firsts[BATCH_ROWS]; /* each row's first field, as a place in the index */
};

extern const struct batch_ops fields_ops;

/* `ends` points at the field's own entry in the index. */
ALWAYS_INLINE struct text raw_field(const char *block, const uint32_t *ends, bool is_last)
{
    uint32_t begin = ends[-1] + 1, end = ends[0];
    end -= is_last && end > begin && block[end - 1] == '\r';
    return (struct text){block + begin, end - begin};
}

/* Fits struct batch_ops. */
bool fields_write(struct batch *batch, struct selection rows, char separator, struct buffer *out);
