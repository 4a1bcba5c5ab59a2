#include "engine/base/files.h"
#include "engine/jobs/storage/rows_file.h"
#include "engine/values/stored_type.h"
#include "engine/vectors/chunk.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define DAMAGED "the stored rows are damaged; `rerun` makes them again"

/* What a scan needs to know of a file. */
struct rows_syntax {
    uint64_t version, blocks_end;
};

static size_t trailer_size(uint64_t version)
{
    return sizeof(struct rows_trailer) - (version == 1 ? sizeof(struct cache_key) : 0);
}

int rows_trailer_read(int fd, struct rows_trailer *out, struct error *err)
{
    struct stat status;
    uint64_t version;
    if (fstat(fd, &status) < 0 || file_read_at(fd, &version, sizeof version, 8) != sizeof version)
        return error_set(err, EIO, DAMAGED);
    size_t size = trailer_size(version);
    if ((size_t)status.st_size < ROWS_HEADER_BYTES + size ||
        file_read_at(fd, (char *)(out + 1) - size, size, (uint64_t)status.st_size - size) !=
            (ssize_t)size)
        return error_set(err, EIO, DAMAGED);
    if (version == 1)
        out->write_digest = out->digest;
    return 0;
}

static int damaged(const struct input *input, struct error *err)
{
    return error_set(err, EIO, "%s: " DAMAGED, input_file(input)->path);
}

static int read_exactly(struct input *input, void *to, size_t size, uint64_t offset,
                        struct error *err)
{
    ssize_t got = input_read(input, to, size, offset, err);
    return got < 0 ? (int)got : (size_t)got == size ? 0 : damaged(input, err);
}

static int probe(struct input *input, const struct read_options *options,
                 struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    uint64_t size = input_file(input)->identity.size;
    char header[ROWS_HEADER_BYTES];
    if (read_exactly(input, header, sizeof header, 0, err) < 0)
        return error_status(err);
    uint64_t version = load_u64(header + 8);
    size_t tail = trailer_size(version);
    if (load_u64(header) != load_u64(ROWS_MAGIC) || size < sizeof header + tail)
        return damaged(input, err);
    if (version != 1 && version != ROWS_VERSION)
        return error_set(err, EIO,
                         "%s is stored in format %" PRIu64 ", and this siftfs reads formats 1 and "
                         "%d; `rerun` makes it again",
                         input_file(input)->path, version, ROWS_VERSION);
    struct rows_trailer trailer = {0};
    if (read_exactly(input, (char *)(&trailer + 1) - tail, tail, size - tail, err) < 0)
        return error_status(err);
    if (trailer.columns_offset > size - tail)
        return damaged(input, err);
    SCOPED_BUFFER end = {0};
    if (input_append(input, &end, size - trailer.columns_offset, trailer.columns_offset, err) < 0)
        return error_status(err);
    if (end.size < tail ||
        XXH3_64bits(end.data, end.size - sizeof trailer.checksum) != trailer.checksum)
        return damaged(input, err);
    for (size_t at = 0; at < end.size - tail; at += strlen(end.data + at + 1) + 2) {
        buffer_append_byte(&file_schema->dialects, end.data[at]);
        if (names_add(&file_schema->columns, text_of(end.data + at + 1), err) < 0)
            return error_status(err);
    }
    struct rows_syntax syntax = {version, trailer.columns_offset};
    buffer_append(&file_schema->syntax, &syntax, sizeof syntax);
    file_schema->splittable = true;
    *offset = ROWS_HEADER_BYTES;
    return 0;
}

static void describe(const struct file_schema *file_schema, struct buffer *out)
{
    buffer_printf(out, "a stage's rows");
}

/* A load cannot fail, so the wanted columns are decoded, and so checked, ahead of it. */
struct block {
    struct batch batch;
    uint64_t version, offset;
    const struct vector **columns;
    struct arena arena;
};

static const struct vector *load_vector(struct batch *batch, uint32_t column, struct selection rows,
                                        struct arena *arena)
{
    const struct vector *all = ((struct block *)batch)->columns[column];
    if (rows.count == batch->count)
        return all;
    if (!all->dictionary)
        return vector_gather(all, rows.rows, rows.count, arena);
    uint16_t *codes = arena_alloc(arena, rows.count * sizeof *codes);
    if (!codes)
        return &VECTOR_MISSING;
    for (uint32_t i = 0; i < rows.count; i++)
        codes[i] = all->codes[rows.rows[i]];
    return vector_of_dictionary(all->dictionary, all->entry_count, codes, rows.count, arena);
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    return (struct origin){0,
                           OFFSET_PLACELESS | (((struct block *)batch)->offset * BATCH_ROWS + row)};
}

/* The part of the file that a scan has in memory. */
struct reading_window {
    struct buffer bytes;
    uint64_t offset;
};

/* NULL on failure. */
static const char *view(struct scan *scan, struct reading_window *window, uint64_t offset,
                        size_t size)
{
    if (offset < window->offset || offset + size > window->offset + window->bytes.size) {
        window->offset = offset;
        window->bytes.size = 0;
        if (input_append(scan->input, &window->bytes, MAX(size + ROWS_BLOCK_HEADER_BYTES, 16 * KIB),
                         offset, scan->err) < 0 ||
            (window->bytes.size < size && damaged(scan->input, scan->err)))
            return NULL;
    }
    return window->bytes.data + (offset - window->offset);
}

/* Moves `*at` to the next mark, or to `end`. A value may hold one too; the engine checks. */
static int find_mark(struct scan *scan, struct reading_window *window, uint64_t *at, uint64_t end)
{
    while (*at + ROWS_BLOCK_HEADER_BYTES <= end) {
        size_t size = MIN(end - *at, 16 * KIB);
        const char *bytes = view(scan, window, *at, size);
        if (!bytes)
            return error_status(scan->err);
        const char *mark = memmem(bytes, size, ROWS_BLOCK_MARK, 8);
        *at += mark ? (size_t)(mark - bytes) : size - 7;
        if (mark)
            return 0;
    }
    *at = end;
    return 0;
}

static bool take_version_1_value(struct text *from, struct value *out)
{
    const uint8_t *tag = (const uint8_t *)text_take(from, 1);
    uint64_t size;
    *out = value_missing();
    if (!tag || *tag == STORED_MISSING)
        return tag;
    if (!text_take_varint(from, &size))
        return false;
    if (*tag & ROWS_TEXT_TAG)
        return stored_value_take(from, STORED_TEXT, *tag - ROWS_TEXT_TAG, size, out);
    const char *dialect = *tag < STORED_TEXT ? "" : text_take(from, 1);
    return dialect && stored_value_take(from, *tag, (uint8_t)*dialect, size, out);
}

/* NULL if it is damaged. */
static const struct vector *decode_column(struct block *block, struct text bytes)
{
    uint32_t count = block->batch.count;
    if (block->version > 1)
        return chunk_decode(&bytes.data, bytes.data + bytes.size, count, &block->arena);
    struct value values[BATCH_ROWS];
    for (uint32_t row = 0; row < count; row++)
        if (!take_version_1_value(&bytes, &values[row]))
            return NULL;
    return vector_of_cells(values, count, &block->arena);
}

static bool decode_block(const struct scan *scan, struct block *block, const char *bytes)
{
    uint32_t width = names_count(&scan->file_schema->columns);
    size_t entry_bytes = sizeof(uint32_t) + (block->version == 1);
    struct text body =
        text_between(bytes + ROWS_BLOCK_HEADER_BYTES, bytes + rows_block_size(bytes));
    size_t checked_bytes = block->version == 1 ? body.size : width * entry_bytes;
    const char *entries = text_take(&body, width * entry_bytes);
    block->batch.count = load_u32(bytes + 8);
    if (!entries || block->batch.count > BATCH_ROWS ||
        XXH3_64bits_withSeed(entries, checked_bytes, block->batch.count) != load_u64(bytes + 16))
        return false;
    for (uint32_t column = 0; column < width; column++) {
        size_t size = load_u32(entries + column * entry_bytes);
        const char *values = text_take(&body, size);
        bool is_wanted = !scan->wanted || scan->wanted[column];
        if (!values || (is_wanted && !(block->columns[column] =
                                           decode_column(block, (struct text){values, size}))))
            return false;
    }
    return !body.size;
}

static int scan_block(struct scan *scan, struct reading_window *window, struct block *block,
                      size_t *size)
{
    const char *bytes = view(scan, window, block->offset, ROWS_BLOCK_HEADER_BYTES);
    if (!bytes || !(bytes = view(scan, window, block->offset, *size = rows_block_size(bytes))))
        return error_status(scan->err);
    arena_reset(&block->arena);
    if (!decode_block(scan, block, bytes))
        return damaged(scan->input, scan->err);
    int status = block->arena.failed ? 0 : scan->emit(scan, &block->batch);
    return block->arena.failed ? error_no_memory(scan->err) : status;
}

static int scan_blocks(struct scan *scan)
{
    static const struct batch_ops ops = {.load_vector = load_vector, .origin = origin};
    struct split *split = scan->split;
    struct rows_syntax syntax;
    memcpy(&syntax, scan->file_schema->syntax.data, sizeof syntax);
    uint64_t end = syntax.blocks_end;
    SCOPED_ARENA arena = {0};
    struct reading_window window = {0};
    struct block block = {.batch.ops = &ops,
                          .version = syntax.version,
                          .offset = split->begin,
                          .columns = ARENA_NEW(&arena, const struct vector *,
                                               names_count(&scan->file_schema->columns) + 1)};
    int status = !block.columns ? error_no_memory(scan->err)
                 : split->exact ? 0
                                : find_mark(scan, &window, &block.offset, end);
    split->started_at = status < 0 ? OFFSET_UNKNOWN : block.offset;
    for (size_t size = 0; status == 0 && block.offset < MIN(end, split->end); block.offset += size)
        status = scan_block(scan, &window, &block, &size);
    split->stopped_at = block.offset;
    buffer_free(&window.bytes);
    arena_free(&block.arena);
    return status;
}

const struct format rows_format = {.name = "rows",
                                   .offset_unit = "byte",
                                   .has_checked_dialects = true,
                                   .probe = probe,
                                   .describe = describe,
                                   .scan = scan_blocks};

int rows_trailer_of_file(const char *path, struct rows_trailer *out, struct error *err)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_from_errno(err, "open", path) : rows_trailer_read(fd, out, err);
}
