/*
 * A stage's rows with their types, as @stage reads them. It is stored state, so a change to this
 * layout or to engine/values/encoding.h needs a new version. Numbers are little-endian.
 *
 *   header   "siftrows", the version (8 bytes)
 *   blocks   a mark (8), rows (4), body size (4), the body's checksum (8), and the body: for each
 *            column its size (4) and dialect (1), then each column's encoded values
 *   columns  for each, its dialect (1), its name and a NUL
 *   trailer  struct rows_trailer
 */
#pragma once

#include "engine/cache/key.h"

#define ROWS_MAGIC "siftrows"
#define ROWS_BLOCK_MARK "\xf7\x01\xc0\xfa\x9b\xff\x00\xb1"
enum { ROWS_VERSION = 1, ROWS_HEADER_BYTES = 16, ROWS_BLOCK_HEADER_BYTES = 24 };
enum { ROWS_COLUMN_ENTRY_BYTES = 5 };

struct rows_trailer {
    uint64_t columns_offset, rows;
    struct cache_key digest; /* of the names and values, however they fall into blocks */
    uint64_t checksum;       /* of the columns and the fields above */
};

/* Writes one file from blocks made elsewhere. Starts zeroed. */
struct rows_writer {
    struct output *output;
    uint32_t width;
    const char *const *names; /* borrowed */
    struct column_digest *columns;
    uint64_t size, rows;
};

#define SCOPED_ROWS_WRITER __attribute__((cleanup(rows_writer_free))) struct rows_writer

/* Appends up to BATCH_ROWS rows as a block. Any thread may. */
int rows_block_encode(const struct cells *cells, struct buffer *out, struct error *err);

static inline size_t rows_block_size(const char *block)
{
    return ROWS_BLOCK_HEADER_BYTES + (size_t)load_u32(block + 12);
}

int rows_writer_begin(struct rows_writer *writer, struct output *output, const char *const *names,
                      uint32_t width, struct error *err);
int rows_writer_append(struct rows_writer *writer, struct text blocks, struct error *err);
int rows_writer_finish(struct rows_writer *writer, struct error *err);
void rows_writer_free(struct rows_writer *writer);

/* Reads the trailer without checking it; a scan does that. */
int rows_trailer_read(int fd, struct rows_trailer *out, struct error *err);

extern const struct sink_type rows_sink;
extern const struct format rows_format;
