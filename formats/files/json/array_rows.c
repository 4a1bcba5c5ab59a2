#include "formats/files/json/array_rows.h"

#include "engine/base/limits.h"
#include "engine/values/nested.h"
#include "formats/files/grid/sample.h"
#include "formats/files/json/record.h"

/* Returns 1 and moves past the record, or 0 at one that is for the scan to refuse. */
static int take_row(struct envelope *envelope, struct grid_row *row, struct arena *arena)
{
    struct window *window = envelope->window;
    struct json_record record;
    if (json_record_find(window, &envelope->syntax, &record, envelope->err) < 0)
        return error_status(envelope->err);
    if (record.fault.code || !record.text.size) {
        envelope->fault = record.fault;
        return 0;
    }
    const char *copy = arena_copy(arena, record.text);
    struct nested_cursor cursor = {copy + 1, copy + record.text.size - 1, false, NESTED_TYPED};
    SCOPED_BUFFER cells = {0};
    for (struct value cell; copy && BUFFER_COUNT(&cells, struct value) <= LIMIT_COLUMNS &&
                            nested_next(&cursor, arena, NULL, &cell);)
        buffer_append(&cells, &cell, sizeof cell);
    uint32_t count = (uint32_t)BUFFER_COUNT(&cells, struct value);
    *row = (struct grid_row){window->offset, window->offset + record.text.size, count, count,
                             .cells = (const void *)arena_copy(arena, buffer_text(&cells))};
    window_advance(window, record.text.size);
    return arena->failed || cells.failed ? error_no_memory(envelope->err) : 1;
}

/* Sets `second` to where the record after the first starts, or to the end of the input. */
static int take_sample(struct envelope *envelope, struct sample *sample, uint64_t *second)
{
    int found;
    while (sample->count < SAMPLE_ROWS && sample->arena->used_bytes < 8 * MIB &&
           (found = take_row(envelope, &sample->rows[sample->count], sample->arena)) != 0) {
        int status = found < 0 ? found : envelope_find_next(envelope);
        if (status < 0 || (status && !sample->count))
            return status;
        *second = sample->count++ ? *second : envelope->window->offset;
        if (status)
            break;
    }
    return sample->count ? 0 : ENVELOPE_FAULT;
}

int array_rows_name_columns(struct envelope *envelope, const struct read_options *options,
                            struct names *columns)
{
    SCOPED_ARENA arena = {0};
    SCOPED_ENVELOPE ahead = {.window = envelope->window,
                             .block_bytes = envelope->block_bytes,
                             .err = envelope->err,
                             .syntax = envelope->syntax,
                             .wanted = envelope->wanted};
    struct sample sample = {.arena = &arena};
    struct layout layout = {0};
    uint64_t second = 0;
    buffer_append_text(&ahead.path, buffer_text(&envelope->path));
    int status =
        ahead.path.failed ? error_no_memory(ahead.err) : take_sample(&ahead, &sample, &second);
    if (status) {
        envelope->fault = ahead.fault;
        return status;
    }
    sample_find_header(&sample, false);
    window_seek(envelope->window, sample.rows->offset);
    if (sample_settle_header(&sample, options, &layout, &envelope->fault) < 0)
        return ENVELOPE_FAULT;
    for (uint32_t column = 0; column < sample.rows->fields; column++)
        if (grid_name_column(columns,
                             layout.has_header ? sample_text(&sample, 0, column) : text_of(""),
                             &envelope->fault) < 0)
            return envelope->fault.code == EINVAL ? ENVELOPE_FAULT : error_no_memory(envelope->err);
    window_seek(envelope->window, layout.has_header ? second : sample.rows->offset);
    return arena.failed ? error_no_memory(envelope->err) : 0;
}
