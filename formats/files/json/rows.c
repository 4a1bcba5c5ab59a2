#include "formats/files/json/rows.h"

#include "engine/values/dialect.h"
#include "engine/values/nested.h"
#include "engine/values/number.h"
#include "formats/files/json/syntax.h"

/* In the size of a nested value. */
enum { SPAN_COMPACTED = 1 << 30 };

/* The compact form takes the value's place in the block, since each of `a.b, a.c` loads it anew. */
static struct text compact_once(char *block, struct span *span, struct arena *arena)
{
    struct text json = {block + span->at, span->size & ~SPAN_COMPACTED};
    if (span->size & SPAN_COMPACTED)
        return json;
    struct arena mark = *arena;
    struct text compact = nested_compact(json, arena);
    if (arena->failed)
        return json;
    memcpy(block + span->at, compact.data, compact.size);
    arena_rewind(arena, &mark);
    span->size = (uint32_t)compact.size | SPAN_COMPACTED;
    return (struct text){json.data, compact.size};
}

static struct value other_value(const struct json_rows *rows, struct span *span, unsigned dialect,
                                struct arena *arena)
{
    struct text json = {rows->block + span->at, span->size};
    if (!json.size || *json.data == 'n')
        return value_missing();
    if (*json.data == 't' || *json.data == 'f')
        return value_bool(*json.data == 't');
    if (rows->skimmer.marks.has_escapes || rows->skimmer.marks.has_inner_space)
        json = compact_once(rows->block, span, arena);
    return value_of_bytes(VALUE_NESTED, json,
                          (dialect & (DIALECT_MARK | DIALECT_ORDER)) | NESTED_TYPED);
}

static void load(struct batch *batch, uint32_t column, struct selection selection,
                 struct value *out, struct arena *arena)
{
    const struct json_rows *rows = (struct json_rows *)batch;
    struct span *cells = rows->skimmer.cells + rows->skimmer.leads[column].cell;
    const char *block = rows->block;
    size_t stride = rows->skimmer.stride;
    unsigned dialect = (uint8_t)rows->scan->file_schema->dialects.data[column];
    bool has_escapes = rows->skimmer.marks.has_escapes, has_numbers = false;
    for (uint32_t i = 0; i < selection.count; i++) {
        struct span *span = &cells[selection.rows[i] * stride];
        struct text json = {block + span->at, span->size};
        /* An absent value points at the block's start, which is a brace. */
        if (*json.data == '"') {
            out[i] = value_of_bytes(VALUE_STRING,
                                    has_escapes ? nested_unescape(json, arena)
                                                : (struct text){json.data + 1, json.size - 2},
                                    dialect);
        } else if (*json.data <= '9') {
            /* It waits as text, so that the numbers are read several at a time. */
            out[i] = value_of_bytes(VALUE_TEXT, json, DIALECT_POINT);
            has_numbers = true;
        } else {
            out[i] = other_value(rows, span, dialect, arena);
        }
    }
    if (!has_numbers || numbers_read_short(out, selection.count))
        return;
    for (uint32_t i = 0; i < selection.count; i++)
        if (out[i].type == VALUE_TEXT)
            out[i] = nested_number(value_bytes(out[i]), arena);
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    const struct json_rows *rows = (struct json_rows *)batch;
    return (struct origin){.offset = rows->block_offset + rows->skimmer.starts[row]};
}

bool json_rows_init(struct json_rows *rows, struct scan *scan, struct arena *arena)
{
    static const struct batch_ops ops = {.load = load, .origin = origin};
    const struct key_table *columns = &scan->file_schema->columns.exact;
    *rows = (struct json_rows){.batch.ops = &ops, .scan = scan};
    const bool *wanted = scan->discover ? ARENA_NEW(arena, bool, columns->count) : scan->wanted;
    if (!skimmer_init(&rows->skimmer, columns, wanted, arena))
        return false;
    rows->skimmer.in_array = json_syntax_of(scan->file_schema)->in_array;
    rows->skimmer.stops_at_new_keys = scan->discover;
    return true;
}

int json_rows_flush(struct json_rows *rows, struct window *window)
{
    struct scan *scan = rows->scan;
    if (rows->skimmer.scratch.failed)
        return error_no_memory(scan->err);
    rows->batch.count = rows->skimmer.count;
    rows->block = window->bytes.data + window->used;
    rows->block_offset = window->offset;
    int status = rows->batch.count && scan->emit ? scan->emit(scan, &rows->batch) : 0;
    skimmer_clear(&rows->skimmer);
    return status;
}
