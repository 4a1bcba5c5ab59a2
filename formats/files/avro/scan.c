/* Finds the blocks of a split by their markers, and passes on their records. */
#include "formats/files/avro/avro.h"
#include "formats/files/avro/header.h"
#include "formats/files/avro/rows.h"
#include "formats/files/window.h"

#include <inttypes.h>

#define CUT_SHORT "the file is cut short inside the block that starts here"
#define NO_MARKER "the block is damaged: it does not end in the file's sync marker"

enum { FRAME_BYTES = AVRO_SYNC_BYTES + 2 * VARINT_MAX_BYTES };

struct cursor {
    struct scan *scan;
    struct window window; /* at the marker before a block */
    char sync[AVRO_SYNC_BYTES];
    struct avro_unpacker unpacker;
    struct avro_decoder decoder;
    struct avro_rows rows;
};

static uint64_t block_offset(const struct cursor *cursor)
{
    return cursor->window.offset + AVRO_SYNC_BYTES;
}

static int refuse(struct cursor *cursor, const char *reason)
{
    return cursor->scan->refuse(cursor->scan, block_offset(cursor), reason);
}

static int report(struct cursor *cursor, uint64_t record, uint32_t column)
{
    struct avro_decoder *decoder = &cursor->decoder;
    struct error reason = {0};
    if (decoder->wire.fault) {
        error_record(&reason, EINVAL, "the block cannot be read from its record %" PRIu64 " on: %s",
                     record + 1, decoder->wire.fault);
        return refuse(cursor, reason.message);
    }
    error_record(&reason, EINVAL, "in record %" PRIu64 " of the block, column \"%s\" holds %s",
                 record + 1, excerpt_of(avro_column_name(&decoder->types, column)).text,
                 decoder->flaw);
    decoder->flaw = NULL;
    return cursor->scan->reject(cursor->scan, block_offset(cursor), reason.message, false);
}

static int read_records(struct cursor *cursor, struct text plain, uint64_t count)
{
    struct avro_decoder *decoder = &cursor->decoder;
    cursor->rows.offset = block_offset(cursor);
    if (count > (decoder->types.nodes->is_empty ? AVRO_BLOCK_LIMIT : plain.size))
        return refuse(cursor, "the block is damaged: it counts more records than it can hold");
    decoder->wire = wire_of(plain);
    for (uint64_t record = 0; record < count;) {
        uint32_t column = 0;
        record += avro_rows_take(&cursor->rows, count - record, &column);
        int status = avro_rows_emit(&cursor->rows, cursor->scan);
        if (status == 0 && (decoder->wire.fault || decoder->flaw))
            status = report(cursor, record++, column);
        if (status)
            return status;
    }
    if (wire_left(&decoder->wire))
        return refuse(cursor,
                      "the block is damaged: it holds more than the records that it counts");
    return 0;
}

/* Reads ahead only when it has to read at all, and in steps, since `size` may be a damaged one. */
static int fill(struct cursor *cursor, size_t size)
{
    struct window *window = &cursor->window;
    size_t least = cursor->scan->block_bytes;
    for (size_t at_hand; (at_hand = window_text(window).size) < size && !window->at_end;)
        if (window_fill(window, MAX(least, MIN(size, at_hand * 2 + MIB)), cursor->scan->err) < 0)
            return error_status(cursor->scan->err);
    return 0;
}

/* A large block's end is looked at first, where that is cheap. Sets `fault` if it is wrong. */
static int check_end(struct cursor *cursor, size_t size, const char **fault)
{
    struct input *input = cursor->scan->input;
    char marker[AVRO_SYNC_BYTES];
    if (size < MIB || input_file_is_decoded(input_file(input)))
        return 0;
    ssize_t got =
        input_read(input, marker, sizeof marker, cursor->window.offset + size, cursor->scan->err);
    *fault = got < AVRO_SYNC_BYTES                         ? CUT_SHORT
             : memcmp(marker, cursor->sync, sizeof marker) ? NO_MARKER
                                                           : NULL;
    return (int)MIN(got, 0);
}

static int read_block(struct cursor *cursor)
{
    struct window *window = &cursor->window;
    struct error *err = cursor->scan->err, damage = {0};
    struct wire frame = wire_of(window_text(window));
    wire_take_fixed(&frame, AVRO_SYNC_BYTES);
    int64_t count = wire_take_long(&frame), size = wire_take_long(&frame);
    if (frame.fault == WIRE_ENDED)
        return refuse(cursor, CUT_SHORT);
    if (frame.fault || count < 0 || size < 0 || size > INT64_MAX / 2)
        return refuse(cursor, "the block is damaged: its count or its size is impossible");
    size_t start = (size_t)(frame.at - window_text(window).data), end = start + (size_t)size;
    const char *fault = NULL;
    if (check_end(cursor, end, &fault) < 0)
        return error_status(err);
    if (fault || size > AVRO_BLOCK_LIMIT)
        return refuse(cursor, fault ? fault : TOO_LONG_BLOCK);
    if (fill(cursor, end + FRAME_BYTES) < 0)
        return error_status(err);
    struct text bytes = window_text(window), plain;
    if (bytes.size < end + AVRO_SYNC_BYTES)
        return refuse(cursor, CUT_SHORT);
    if (memcmp(bytes.data + end, cursor->sync, AVRO_SYNC_BYTES) != 0)
        return refuse(cursor, NO_MARKER);
    struct text packed = {bytes.data + start, (size_t)size};
    if ((count || size) && avro_block_unpack(&cursor->unpacker, packed, &plain, &damage) < 0)
        return damage.code == EINVAL ? refuse(cursor, damage.message) : error_copy(err, &damage);
    int status = count || size ? read_records(cursor, plain, (uint64_t)count) : 0;
    window_advance(window, end);
    return status;
}

/* Moves to the split's first marker. Returns 0 if it has none. */
static int find_marker(struct cursor *cursor)
{
    struct window *window = &cursor->window;
    while (window->offset < cursor->scan->split->end) {
        if (fill(cursor, AVRO_SYNC_BYTES) < 0)
            return error_status(cursor->scan->err);
        struct text bytes = window_text(window);
        if (bytes.size < AVRO_SYNC_BYTES)
            return 0;
        const char *found = memmem(bytes.data, bytes.size, cursor->sync, AVRO_SYNC_BYTES);
        window_advance(window,
                       found ? (size_t)(found - bytes.data) : bytes.size - AVRO_SYNC_BYTES + 1);
        if (found)
            return 1;
    }
    return 0;
}

static int read_split(struct cursor *cursor)
{
    struct split *split = cursor->scan->split;
    struct window *window = &cursor->window;
    split->started_at = OFFSET_UNKNOWN;
    int status = split->exact ? 1 : find_marker(cursor);
    if (status <= 0)
        return status;
    split->started_at = window->offset;
    for (status = 0; status == 0 && window->offset < split->end;) {
        if (fill(cursor, FRAME_BYTES) < 0)
            return error_status(cursor->scan->err);
        if (window_text(window).size == AVRO_SYNC_BYTES)
            break;
        status = read_block(cursor);
    }
    split->stopped_at = window->offset;
    return status;
}

static int prepare(struct cursor *cursor)
{
    struct scan *scan = cursor->scan;
    const struct avro_syntax *syntax = avro_syntax_of(scan->file_schema);
    cursor->unpacker.codec = (enum avro_codec)syntax->codec;
    memcpy(cursor->sync, syntax->sync, AVRO_SYNC_BYTES);
    if (!input_file_is_decoded(input_file(scan->input)) &&
        input_read(scan->input, cursor->sync, AVRO_SYNC_BYTES, syntax->sync_offset, scan->err) < 0)
        return error_status(scan->err);
    return avro_rows_init(&cursor->rows, scan->wanted, scan->err);
}

static int scan_split(struct scan *scan)
{
    SCOPED_ARENA arena = {0};
    struct cursor cursor = {.scan = scan,
                            .window = {.input = scan->input, .offset = scan->split->begin},
                            .decoder = {.types = avro_types_of(scan->file_schema),
                                        .arena = &arena,
                                        .dialect = dialect_of_late_column(scan->options)},
                            .rows.decoder = &cursor.decoder};
    int status = prepare(&cursor);
    if (status == 0)
        status = read_split(&cursor);
    window_free(&cursor.window);
    avro_unpacker_free(&cursor.unpacker);
    buffer_free(&cursor.decoder.json);
    arena_free(&cursor.decoder.generic.arena);
    arena_free(&cursor.rows.arena);
    return status;
}

static void describe(const struct file_schema *file_schema, struct buffer *out)
{
    buffer_printf(out, "avro, codec %s, %u columns",
                  avro_codec_name((enum avro_codec)avro_syntax_of(file_schema)->codec),
                  names_count(&file_schema->columns));
}

const struct format avro_format = {.name = "avro",
                                   .typed_times = TIMES_ARE_EITHER,
                                   .caches_columns = true,
                                   .extensions = {"avro"},
                                   .offset_unit = "byte",
                                   .probe = avro_header_probe,
                                   .describe = describe,
                                   .scan = scan_split,
                                   .sink_settings = avro_header_schema};
