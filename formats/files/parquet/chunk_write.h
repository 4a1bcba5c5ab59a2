/* One leaf's entries in a row group, as compressed pages. */
#pragma once

#include "formats/files/parquet/coding.h"

/* Starts zeroed, and may be used again. */
struct chunk_writer {
    struct coding coding;
    struct buffer page, packed, levels;
};

/* What a footer says of a chunk, but for its place. */
struct written_chunk {
    uint64_t entry_count, plain_bytes, stored_bytes;
    uint64_t dictionary_bytes; /* of its first page, if that is one */
    struct buffer statistics;  /* the fields of that struct, and its end */
};

/* Appends the pages to `out`, whose `failed` tells if memory runs out. */
void chunk_write(struct chunk_writer *self, const struct node *leaf, struct entries entries,
                 struct written_chunk *chunk, struct buffer *out);
/* Appends a ColumnChunk. `path` is as in struct schema_parts. */
void chunk_describe(const struct written_chunk *chunk, const struct node *leaf, struct text path,
                    uint64_t offset, struct buffer *out);
void chunk_writer_free(struct chunk_writer *self);
