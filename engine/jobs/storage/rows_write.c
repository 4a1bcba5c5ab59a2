#include "engine/jobs/storage/disk.h"
#include "engine/jobs/storage/rows_file.h"
#include "engine/vectors/chunk.h"

#include <stdlib.h>

static void encode_block(const struct columns *columns, struct buffer *out)
{
    size_t block = out->size, body = block + ROWS_BLOCK_HEADER_BYTES;
    size_t sizes_bytes = columns->count * sizeof(uint32_t);
    buffer_fill(out, 0, ROWS_BLOCK_HEADER_BYTES + sizes_bytes);
    for (uint32_t column = 0; column < columns->count && !out->failed; column++) {
        size_t begin = out->size;
        chunk_encode(columns->items[column], columns->rows, out);
        store_u32(out->data + body + column * sizeof(uint32_t), (uint32_t)(out->size - begin));
    }
    out->failed |= out->size - body > UINT32_MAX;
    if (out->failed)
        return;
    char *to = store_u64(out->data + block, load_u64(ROWS_BLOCK_MARK));
    to = store_u32(store_u32(to, columns->rows), (uint32_t)(out->size - body));
    store_u64(to, XXH3_64bits_withSeed(out->data + body, sizes_bytes, columns->rows));
}

int rows_batch_encode(const struct columns *columns, struct buffer *out, struct error *err)
{
    encode_block(columns, out);
    buffer_fill(out, 0, sizeof(uint64_t));
    size_t begin = out->size;
    rows_digest_prepare(columns, out);
    if (!out->failed)
        store_u64(out->data + begin - sizeof(uint64_t), out->size - begin);
    return buffer_check(out, err);
}

int rows_batch_encode_cells(const struct cells *cells, struct buffer *out, struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct columns columns = columns_of_cells(cells, &arena);
    return arena.failed ? error_no_memory(err) : rows_batch_encode(&columns, out, err);
}

size_t rows_batch_size(const char *batch)
{
    return rows_block_size(batch) + sizeof(uint64_t) + load_u64(batch + rows_block_size(batch));
}

static int put(struct rows_writer *writer, struct text bytes, struct error *err)
{
    writer->size += bytes.size;
    return writer->output->write(writer->output, bytes, err);
}

int rows_writer_begin(struct rows_writer *writer, struct output *output, const char *const *names,
                      uint32_t width, struct error *err)
{
    writer->output = output;
    writer->names = names;
    writer->size = 0;
    if (rows_digest_begin(&writer->digest, width, err) < 0)
        return error_status(err);
    char header[ROWS_HEADER_BYTES];
    store_u64(store_u64(header, load_u64(ROWS_MAGIC)), ROWS_VERSION);
    return put(writer, (struct text){header, sizeof header}, err);
}

int rows_writer_append(struct rows_writer *writer, struct text batches, struct error *err)
{
    for (size_t at = 0; at < batches.size; at += rows_batch_size(batches.data + at)) {
        struct text block = {batches.data + at, rows_block_size(batches.data + at)};
        const char *rest = block.data + block.size;
        rows_digest_add(&writer->digest, (struct text){rest + sizeof(uint64_t), load_u64(rest)},
                        rows_block_rows(block.data));
        if (put(writer, block, err) < 0)
            return error_status(err);
    }
    return 0;
}

int rows_writer_finish(struct rows_writer *writer, struct error *err)
{
    const struct rows_digest *digest = &writer->digest;
    struct cache_key values = rows_digest_of_values(digest, writer->names);
    struct rows_trailer trailer = {values, writer->size, digest->rows,
                                   rows_digest_with_details(digest, values), 0};
    SCOPED_BUFFER end = {0};
    for (uint32_t i = 0; i < digest->width; i++) {
        /* A column with no text in it spells nothing its own way. */
        uint8_t dialect = rows_digest_dialect(digest, i);
        buffer_append_byte(&end, (char)(dialect ? dialect : DIALECT_POINT));
        buffer_append(&end, writer->names[i], strlen(writer->names[i]) + 1);
    }
    buffer_append(&end, &trailer, offsetof(struct rows_trailer, checksum));
    trailer.checksum = XXH3_64bits(end.data, end.size);
    buffer_append(&end, &trailer.checksum, sizeof trailer.checksum);
    return end.failed ? error_no_memory(err) : put(writer, buffer_text(&end), err);
}

void rows_writer_free(struct rows_writer *writer)
{
    rows_digest_free(&writer->digest);
}

static int begin(struct sink *sink, struct error *err)
{
    if (!(sink->state = calloc(1, sizeof(struct rows_writer))))
        return error_no_memory(err);
    return rows_writer_begin(sink->state, sink->output, sink->names, sink->width, err);
}

static int encode_columns(const struct sink *sink, const struct columns *columns,
                          struct buffer *part, struct error *err)
{
    return rows_batch_encode(columns, part, err);
}

static int append(struct sink *sink, struct text part, struct error *err)
{
    return rows_writer_append(sink->state, part, err);
}

static int commit(struct sink *sink, struct error *err)
{
    return rows_writer_finish(sink->state, err);
}

static void release(struct sink *sink)
{
    if (sink->state)
        rows_writer_free(sink->state);
    free(sink->state);
}

const struct sink_type rows_sink = {.extension = "rows",
                                    .keeps_markers = true,
                                    .begin = begin,
                                    .encode_columns = encode_columns,
                                    .append = append,
                                    .commit = commit,
                                    .release = release};

int rows_write_empty(const char *path, const struct names *columns, struct error *err)
{
    SCOPED_FILE_OUTPUT file = FILE_OUTPUT_CLOSED;
    SCOPED_ROWS_WRITER writer = {0};
    return file_output_open(&file, path, err)
               ?: rows_writer_begin(&writer, &file.base.output,
                                    BUFFER_ITEMS(&columns->strings, const char *), names_count(columns), err)
               ?: rows_writer_finish(&writer, err);
}
