#define XXH_STATIC_LINKING_ONLY
#include "engine/jobs/state/rows_file.h"

#include <stdlib.h>

struct column_digest {
    XXH3_state_t hash;
    char dialect;
};

static char encode_column(const struct value *values, uint32_t count, struct buffer *out)
{
    unsigned dialect = 0;
    for (uint32_t row = 0; row < count; row++) {
        dialect |= values[row].dialect;
        value_append(out, values[row]);
    }
    return (char)dialect;
}

int rows_block_encode(const struct cells *cells, struct buffer *out, struct error *err)
{
    size_t block = out->size, body = block + ROWS_BLOCK_HEADER_BYTES;
    buffer_fill(out, 0, ROWS_BLOCK_HEADER_BYTES + (size_t)cells->columns * ROWS_COLUMN_ENTRY_BYTES);
    for (uint32_t column = 0; column < cells->columns && !out->failed; column++) {
        size_t begin = out->size;
        char dialect = encode_column(cells_column(cells, column), cells->rows, out);
        *store_u32(out->data + body + (size_t)column * ROWS_COLUMN_ENTRY_BYTES,
                   (uint32_t)(out->size - begin)) = dialect;
    }
    size_t size = out->size - body;
    if (out->failed || size > UINT32_MAX)
        return error_no_memory(err);
    char *to = store_u64(out->data + block, load_u64(ROWS_BLOCK_MARK));
    to = store_u32(store_u32(to, cells->rows), (uint32_t)size);
    store_u64(to, XXH3_64bits_withSeed(out->data + body, size, cells->rows));
    return 0;
}

static int put(struct rows_writer *writer, struct text bytes, struct error *err)
{
    writer->size += bytes.size;
    return writer->output->write(writer->output, bytes, err);
}

int rows_writer_begin(struct rows_writer *writer, struct output *output, const char *const *names,
                      uint32_t width, struct error *err)
{
    rows_writer_free(writer);
    *writer = (struct rows_writer){output, width, names, NULL, 0, 0};
    writer->columns =
        aligned_alloc(_Alignof(struct column_digest), (width + 1) * sizeof *writer->columns);
    if (!writer->columns)
        return error_no_memory(err);
    for (uint32_t column = 0; column < width; column++) {
        writer->columns[column] = (struct column_digest){0};
        XXH3_128bits_reset(&writer->columns[column].hash);
    }
    char header[ROWS_HEADER_BYTES];
    store_u64(store_u64(header, load_u64(ROWS_MAGIC)), ROWS_VERSION);
    return put(writer, (struct text){header, sizeof header}, err);
}

int rows_writer_append(struct rows_writer *writer, struct text blocks, struct error *err)
{
    for (size_t at = 0; at < blocks.size; at += rows_block_size(blocks.data + at)) {
        const char *entry = blocks.data + at + ROWS_BLOCK_HEADER_BYTES;
        const char *values = entry + (size_t)writer->width * ROWS_COLUMN_ENTRY_BYTES;
        writer->rows += load_u32(blocks.data + at + 8);
        for (uint32_t i = 0; i < writer->width; i++, entry += ROWS_COLUMN_ENTRY_BYTES) {
            XXH3_128bits_update(&writer->columns[i].hash, values, load_u32(entry));
            writer->columns[i].dialect = (char)(writer->columns[i].dialect | entry[4]);
            values += load_u32(entry);
        }
    }
    return put(writer, blocks, err);
}

int rows_writer_finish(struct rows_writer *writer, struct error *err)
{
    struct rows_trailer trailer = {writer->size, writer->rows, {{writer->rows}}, 0};
    SCOPED_BUFFER end = {0};
    for (uint32_t i = 0; i < writer->width; i++) {
        XXH128_hash_t values = XXH3_128bits_digest(&writer->columns[i].hash);
        trailer.digest = cache_key_extend(trailer.digest, text_of(writer->names[i]));
        trailer.digest =
            cache_key_extend(trailer.digest, (struct text){(char *)&values, sizeof values});
        /* A column with no text in it spells nothing its own way. */
        buffer_append_byte(
            &end, (char)(writer->columns[i].dialect ? writer->columns[i].dialect : DIALECT_POINT));
        buffer_append(&end, writer->names[i], strlen(writer->names[i]) + 1);
    }
    buffer_append(&end, &trailer, offsetof(struct rows_trailer, checksum));
    trailer.checksum = XXH3_64bits(end.data, end.size);
    buffer_append(&end, &trailer.checksum, sizeof trailer.checksum);
    return end.failed ? error_no_memory(err) : put(writer, buffer_text(&end), err);
}

void rows_writer_free(struct rows_writer *writer)
{
    free(writer->columns);
    writer->columns = NULL;
}

static int begin(struct sink *sink, struct error *err)
{
    if (!(sink->state = calloc(1, sizeof(struct rows_writer))))
        return error_no_memory(err);
    return rows_writer_begin(sink->state, sink->output, sink->names, sink->width, err);
}

static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    return rows_block_encode(cells, part, err);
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
                                    .begin = begin,
                                    .encode = encode,
                                    .append = append,
                                    .commit = commit,
                                    .release = release};
