#include "formats/files/json/rows.h"

#include "engine/values/nested.h"
#include "engine/vectors/read.h"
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
    if (arena->failed || compact.size > json.size)
        return compact;
    memcpy(block + span->at, compact.data, compact.size);
    arena_rewind(arena, &mark);
    span->size = (uint32_t)compact.size | SPAN_COMPACTED;
    return (struct text){json.data, compact.size};
}

/* One column's values in the rows that are selected. */
struct column {
    const struct json_rows *rows;
    struct span *cells;
    size_t stride;
    struct selection selection;
    unsigned dialect;
};

static struct span *span_at(struct column column, uint32_t i)
{
    return &column.cells[column.selection.rows[i] * column.stride];
}

ALWAYS_INLINE enum value_type type_of(const char *block, struct span span)
{
    char first = block[span.at];
    return !span.size || (first | 0x20) == 'n' ? VALUE_MISSING
           : first == '"'                      ? VALUE_STRING
           : first <= 'I'                      ? VALUE_DECIMAL
           : (first | 0x20) == '{'             ? VALUE_NESTED
                                               : VALUE_BOOL;
}

static unsigned dialect_of(enum value_type type, unsigned dialect)
{
    return type == VALUE_STRING   ? dialect
           : type == VALUE_NESTED ? (dialect & (DIALECT_MARK | DIALECT_ORDER)) | NESTED_TYPED
                                  : DIALECT_POINT;
}

ALWAYS_INLINE struct text text_of_span(const struct json_rows *rows, struct span *span,
                                       enum value_type type, struct arena *arena)
{
    struct value_traits traits = rows->fast.traits;
    struct text json = {rows->block + span->at, span->size};
    if (type == VALUE_STRING)
        return traits.has_escapes ? nested_unescape(json, arena)
                                  : (struct text){json.data + 1, json.size - 2};
    if (type == VALUE_NESTED && (traits.has_escapes || traits.has_inner_space))
        return compact_once(rows->block, span, arena);
    return json;
}

static struct value value_at(struct column column, uint32_t i, struct arena *arena)
{
    enum value_type type = type_of(column.rows->block, *span_at(column, i));
    struct text text = text_of_span(column.rows, span_at(column, i), type, arena);
    return type == VALUE_MISSING   ? value_missing()
           : type == VALUE_BOOL    ? value_bool(*text.data == 't')
           : type == VALUE_DECIMAL ? nested_number(text, arena)
                                   : value_of_bytes(type, text, dialect_of(type, column.dialect));
}

/* Numbers wait as text, to be read all at once. */
ALWAYS_INLINE const struct vector *load_as(enum value_type type, struct column column,
                                           struct arena *arena)
{
    struct vector *vector =
        vector_new(type == VALUE_DECIMAL ? VALUE_TEXT : type, column.selection.count, arena);
    if (!vector)
        return &VECTOR_MISSING;
    vector->dialect = (uint16_t)dialect_of(type, column.dialect);
    for (uint32_t i = 0; i < column.selection.count; i++) {
        struct span *span = span_at(column, i);
        if (LIKELY(type_of(column.rows->block, *span) == type)) {
            struct text text = text_of_span(column.rows, span, type, arena);
            vector->texts[i] = text.data;
            vector->sizes[i] = (uint32_t)text.size;
        } else {
            vector_set_irregular(vector, i, value_at(column, i, arena));
        }
    }
    return vector;
}

static const struct vector *load_each(struct column column, struct arena *arena)
{
    struct value *cells = arena_alloc(arena, column.selection.count * sizeof *cells);
    if (!cells)
        return &VECTOR_MISSING;
    for (uint32_t i = 0; i < column.selection.count; i++)
        cells[i] = value_at(column, i, arena);
    return vector_of_cells(cells, column.selection.count, arena);
}

static const struct vector *load_numbers(struct column column, struct arena *arena)
{
    uint32_t count = column.selection.count;
    const struct vector *read =
        vector_read_numbers(load_as(VALUE_DECIMAL, column, arena), count, arena);
    struct vector *numbers = read->cells ? vector_alias(read, count, arena) : NULL;
    if (!numbers)
        return read;
    FOR_ODD_ROWS (row, numbers, count)
        if (numbers->cells[row].type == VALUE_TEXT)
            numbers->cells[row] = nested_number(value_bytes(numbers->cells[row]), arena);
    return numbers;
}

static const struct vector *load_vector(struct batch *batch, uint32_t place,
                                        struct selection selection, struct arena *arena)
{
    const struct json_rows *rows = (struct json_rows *)batch;
    struct column column = {rows, rows->fast.cells + rows->fast.leads[place].cell,
                            rows->fast.stride, selection,
                            (uint8_t)rows->scan->file_schema->dialects.data[place]};
    enum value_type type = VALUE_MISSING;
    for (uint32_t i = 0; i < selection.count && type == VALUE_MISSING; i++)
        type = type_of(rows->block, *span_at(column, i));
    return type == VALUE_STRING    ? load_as(VALUE_STRING, column, arena)
           : type == VALUE_NESTED  ? load_as(VALUE_NESTED, column, arena)
           : type == VALUE_DECIMAL ? load_numbers(column, arena)
                                   : load_each(column, arena);
}

static struct origin origin(struct batch *batch, uint16_t row)
{
    const struct json_rows *rows = (struct json_rows *)batch;
    return (struct origin){.offset = rows->block_offset + rows->fast.starts[row]};
}

bool json_rows_init(struct json_rows *rows, struct scan *scan, struct arena *arena)
{
    static const struct batch_ops ops = {.load_vector = load_vector, .origin = origin};
    const struct key_table *columns = &scan->file_schema->columns.exact;
    *rows = (struct json_rows){.batch.ops = &ops, .scan = scan};
    const bool *wanted = scan->discover ? ARENA_NEW(arena, bool, columns->count) : scan->wanted;
    if (!fast_scanner_init(&rows->fast, columns, wanted, arena))
        return false;
    rows->fast.in_array = json_syntax_of(scan->file_schema)->in_array;
    rows->fast.has_array_rows = json_syntax_of(scan->file_schema)->has_array_rows;
    rows->fast.watcher = scan;
    rows->fast.stops_at_new_keys = scan->discover;
    return true;
}

int json_rows_flush(struct json_rows *rows, struct window *window)
{
    struct scan *scan = rows->scan;
    if (rows->fast.scratch.failed)
        return error_no_memory(scan->err);
    rows->batch.count = rows->fast.count;
    rows->block = window->bytes.data + window->used;
    rows->block_offset = window->offset;
    int status = rows->batch.count && scan->emit ? scan->emit(scan, &rows->batch) : 0;
    fast_scanner_clear(&rows->fast);
    return status;
}
