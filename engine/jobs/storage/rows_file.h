/*
 * A stage's rows with their types, as @stage reads them. It is stored state, so a change to this
 * layout or to a chunk's needs a new version. Numbers are little-endian.
 *
 *   header   "siftrows", the version (8 bytes)
 *   blocks   a mark (8), rows (4), body size (4), a checksum of the rows and the sizes (8), and the
 *            body: each column's size (4), then each column's chunk
 *   columns  for each, its dialect (1), its name and a NUL
 *   trailer  struct rows_trailer
 *
 * Version 1 is still read. There a block's checksum covers all of its body, each size is followed
 * by a dialect (1), and a column is its values as rows_digest.h gives them. The trailer lacks its
 * first field. No release wrote version 2.
 */
#pragma once

#include "engine/jobs/storage/rows_digest.h"

#define ROWS_MAGIC "siftrows"
#define ROWS_BLOCK_MARK "\xf7\x01\xc0\xfa\x9b\xff\x00\xb1"
enum { ROWS_VERSION = 3, ROWS_HEADER_BYTES = 16, ROWS_BLOCK_HEADER_BYTES = 24 };

struct rows_trailer {
    struct cache_key write_digest; /* without the details; tells whether a write is a repeat */
    uint64_t columns_offset, rows;
    struct cache_key digest; /* with them; tells whether a later stage is out of date */
    uint64_t checksum;       /* of the columns and the fields above */
};

static inline uint32_t rows_block_rows(const char *block)
{
    return load_u32(block + 8);
}

static inline size_t rows_block_size(const char *block)
{
    return ROWS_BLOCK_HEADER_BYTES + (size_t)load_u32(block + 12);
}

/* Writes one file from batches encoded elsewhere. Starts zeroed. */
struct rows_writer {
    struct output *output;
    const char *const *names; /* borrowed */
    struct rows_digest digest;
    uint64_t size;
};

#define SCOPED_ROWS_WRITER __attribute__((cleanup(rows_writer_free))) struct rows_writer

/*
 * Appends up to BATCH_ROWS rows for a writer: a block, a size (8) and that many bytes
 * for the digest. Any thread may.
 */
int rows_batch_encode(const struct columns *columns, struct buffer *out, struct error *err);
int rows_batch_encode_cells(const struct cells *cells, struct buffer *out, struct error *err);
size_t rows_batch_size(const char *batch);

int rows_writer_begin(struct rows_writer *writer, struct output *output, const char *const *names,
                      uint32_t width, struct error *err);
int rows_writer_append(struct rows_writer *writer, struct text batches, struct error *err);
int rows_writer_finish(struct rows_writer *writer, struct error *err);
/* Writes a file that has those columns and no row. It is not synced. */
int rows_write_empty(const char *path, const struct names *columns, struct error *err);
void rows_writer_free(struct rows_writer *writer);

/* Reads the trailer without checking it; a scan does that. */
int rows_trailer_read(int fd, struct rows_trailer *out, struct error *err);
int rows_trailer_of_file(const char *path, struct rows_trailer *out, struct error *err);

extern const struct sink_type rows_sink;
extern const struct format rows_format;
