/* One leaf's values for some rows, on their way to a page. */
#pragma once

#include "formats/files/parquet/schema.h"

/* A level is a byte, and so is a truth value. Other values are as a plain page has them. */
struct entries {
    struct text repetitions; /* empty unless the leaf is repeated */
    struct text definitions;
    struct text values;
};

struct entry_buffers {
    struct buffer repetitions, definitions, values;
};

static inline struct entries entries_of(const struct entry_buffers *buffers)
{
    return (struct entries){buffer_text(&buffers->repetitions), buffer_text(&buffers->definitions),
                            buffer_text(&buffers->values)};
}

/* Takes the first `rows` rows, or all if there are fewer. */
struct entries entries_take_rows(struct entries *entries, const struct node *leaf, size_t rows);
size_t entries_count_values(const struct entries *entries, const struct node *leaf);

/* These two are for a sink's parts. */
void entries_encode(const struct entries *entries, struct buffer *out);
struct entries entries_decode(const char **from);
/* How many of them equal `level`. */
size_t levels_count(const uint8_t *levels, size_t count, uint8_t level);

void entry_buffers_append(struct entry_buffers *buffers, const struct entries *entries);
bool entry_buffers_have_failed(const struct entry_buffers *buffers);
void entry_buffers_clear(struct entry_buffers *buffers);
void entry_buffers_free(struct entry_buffers *buffers);

/* The bytes of the value that starts there. `width` is leaf_width(). */
static inline size_t plain_size(const char *value, size_t width)
{
    return width ? width : sizeof(uint32_t) + load_u32(value);
}
