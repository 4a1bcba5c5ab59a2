#include "engine/base/files.h"
#include "engine/jobs/state/rows_file.h"

#include <inttypes.h>
#include <sys/stat.h>

#define DAMAGED "the stored rows are damaged; `rerun` makes them again"

int rows_trailer_read(int fd, struct rows_trailer *out, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || (size_t)status.st_size < ROWS_HEADER_BYTES + sizeof *out ||
        file_read_at(fd, out, sizeof *out, (uint64_t)status.st_size - sizeof *out) != sizeof *out)
        return error_set(err, EIO, DAMAGED);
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
    struct rows_trailer trailer;
    if (read_exactly(input, header, sizeof header, 0, err) < 0 ||
        read_exactly(input, &trailer, sizeof trailer, size - sizeof trailer, err) < 0)
        return error_status(err);
    if (load_u64(header) != load_u64(ROWS_MAGIC) || trailer.columns_offset > size - sizeof trailer)
        return damaged(input, err);
    if (load_u64(header + 8) != ROWS_VERSION)
        return error_set(err, EIO,
                         "%s is stored in format %" PRIu64 ", and this siftfs reads format %d; "
                         "`rerun` makes it again",
                         input_file(input)->path, load_u64(header + 8), ROWS_VERSION);
    SCOPED_BUFFER end = {0};
    if (input_append(input, &end, size - trailer.columns_offset, trailer.columns_offset, err) < 0)
        return error_status(err);
    if (XXH3_64bits(end.data, end.size - sizeof trailer.checksum) != trailer.checksum)
        return damaged(input, err);
    for (size_t at = 0; at < end.size - sizeof trailer; at += strlen(end.data + at + 1) + 2) {
        buffer_append_byte(&file_schema->dialects, end.data[at]);
        if (names_add(&file_schema->columns, text_of(end.data + at + 1), err) < 0)
            return error_status(err);
    }
    buffer_append(&file_schema->syntax, &trailer.columns_offset, sizeof trailer.columns_offset);
    file_schema->splittable = true;
    *offset = ROWS_HEADER_BYTES;
    return 0;
}

static void describe(const struct file_schema *file_schema, struct buffer *out)
{
    buffer_printf(out, "a stage's rows");
}

struct block {
    struct batch batch;
    uint64_t offset;
    const char **columns;
};

static void load(struct batch *batch, uint32_t column, struct selection rows, struct value *out,
                 struct arena *arena)
{
    const char *from = ((struct block *)batch)->columns[column];
    struct value value = value_missing();
    for (uint32_t i = 0, decoded = 0; i < rows.count; i++) {
        for (; decoded <= rows.rows[i]; decoded++)
            value = value_decode(&from);
        out[i] = value;
    }
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    /* A block has more bytes than rows, so this keeps the rows' order. */
    return (struct origin){0, ((struct block *)batch)->offset + row};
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

static int read_block(struct scan *scan, struct reading_window *window, struct block *block,
                      size_t *size)
{
    const char *bytes = view(scan, window, block->offset, ROWS_BLOCK_HEADER_BYTES);
    if (!bytes || !(bytes = view(scan, window, block->offset, *size = rows_block_size(bytes))))
        return error_status(scan->err);
    const char *entry = bytes + ROWS_BLOCK_HEADER_BYTES;
    block->batch.count = load_u32(bytes + 8);
    if (XXH3_64bits_withSeed(entry, *size - ROWS_BLOCK_HEADER_BYTES, block->batch.count) !=
        load_u64(bytes + 16))
        return damaged(scan->input, scan->err);
    uint32_t width = names_count(&scan->file_schema->columns);
    const char *values = entry + (size_t)width * ROWS_COLUMN_ENTRY_BYTES;
    for (uint32_t column = 0; column < width; column++, entry += ROWS_COLUMN_ENTRY_BYTES) {
        block->columns[column] = values;
        values += load_u32(entry);
    }
    return 0;
}

static int scan_blocks(struct scan *scan)
{
    static const struct batch_ops ops = {.load = load, .origin = origin};
    struct split *split = scan->split;
    uint64_t end = load_u64(scan->file_schema->syntax.data);
    SCOPED_ARENA arena = {0};
    struct reading_window window = {0};
    struct block block = {
        {&ops, 0},
        split->begin,
        ARENA_NEW(&arena, const char *, names_count(&scan->file_schema->columns) + 1)};
    int status = !block.columns ? error_no_memory(scan->err)
                 : split->exact ? 0
                                : find_mark(scan, &window, &block.offset, end);
    split->started_at = status < 0 ? OFFSET_UNKNOWN : block.offset;
    for (size_t size = 0; status == 0 && block.offset < MIN(end, split->end); block.offset += size)
        if ((status = read_block(scan, &window, &block, &size)) == 0)
            status = scan->emit(scan, &block.batch);
    split->stopped_at = block.offset;
    buffer_free(&window.bytes);
    return status;
}

const struct format rows_format = {.name = "rows",
                                   .offset_unit = "byte",
                                   .probe = probe,
                                   .describe = describe,
                                   .scan = scan_blocks};
