/* A record is its header's size, a serial type for each value, and then the values. */
#include "formats/databases/sqlite/record.h"

#include "engine/values/binary.h"
#include "formats/databases/sqlite/pages.h"
#include "formats/databases/sqlite/storage.h"
#include "formats/files/pieces.h"

#include <math.h>

enum { SERIAL_NULL = 0, SERIAL_REAL = 7, SERIAL_ZERO = 8, SERIAL_BLOB = 12, SERIAL_TEXT = 13 };

/* One column's serial types and values. A slot has room for a type, and then for a number. */
struct fields {
    struct piece types, values;
    char *slots;
};

ALWAYS_INLINE void put_field(struct fields fields, size_t row, uint64_t serial, struct text value)
{
    char *slot = fields.slots + row * SLOT_BYTES;
    piece_set(fields.types, row, text_between(slot, sqlite_varint_put(slot, serial)));
    piece_set(fields.values, row, value);
}

ALWAYS_INLINE void put_word(struct fields fields, size_t row, uint64_t serial, uint64_t word)
{
    static const uint8_t sizes[SERIAL_BLOB] = {0, 1, 2, 3, 4, 6, 8, 8};
    char *end = store_u64(fields.slots + row * SLOT_BYTES + 8, __builtin_bswap64(word));
    put_field(fields, row, serial, text_between(end - sizes[serial], end));
}

ALWAYS_INLINE void put_integer(struct fields fields, size_t row, int64_t integer)
{
    static const uint8_t serial_by_bytes[] = {0, 1, 2, 3, 4, 5, 5, 6, 6};
    put_word(fields, row,
             (uint64_t)integer <= 1 ? SERIAL_ZERO + (uint64_t)integer
                                    : serial_by_bytes[(71 - __builtin_clrsbll(integer)) / 8],
             (uint64_t)integer);
}

static void put_value(struct fields fields, size_t row, struct value value, struct arena *arena)
{
    if (value.type == VALUE_STRING) {
        put_field(fields, row, SERIAL_TEXT + 2 * (uint64_t)value.size, value_bytes(value));
    } else if (value.type == VALUE_DECIMAL) {
        put_integer(fields, row, value.units);
    } else if (value.type == VALUE_BYTES) {
        char *raw = arena_alloc(arena, binary_size(value));
        if (raw)
            binary_put_raw(raw, value);
        put_field(fields, row, SERIAL_BLOB + 2 * binary_size(value),
                  (struct text){raw, binary_size(value)});
    } else {
        put_word(fields, row, value.type == VALUE_DOUBLE ? SERIAL_REAL : SERIAL_NULL,
                 (uint64_t)value.units);
    }
}

/* False if a value is NaN. */
static bool put_column(struct fields fields, const struct vector *stored, uint32_t rows,
                       struct arena *arena)
{
    bool has_nan = false;
    if (stored->type == VALUE_STRING) {
        for (size_t row = 0; row < rows; row++)
            put_field(fields, row, SERIAL_TEXT + 2 * (uint64_t)stored->sizes[row],
                      vector_text(stored, row));
    } else if (stored->type == VALUE_DECIMAL) {
        for (size_t row = 0; row < rows; row++)
            put_integer(fields, row, stored->units[row]);
    } else if (stored->type == VALUE_DOUBLE) {
        for (size_t row = 0; row < rows; row++) {
            has_nan |= isnan(stored->reals[row]);
            put_word(fields, row, SERIAL_REAL, load_u64(stored->reals + row));
        }
    } else {
        for (size_t row = 0; row < rows; row++)
            put_value(fields, row, vector_cell(stored, row), arena);
    }
    for (size_t row = 0; stored->flags && row < rows; row++) {
        if (!stored->flags[row])
            continue;
        struct value value = vector_cell(stored, row);
        has_nan |= value.type == VALUE_DOUBLE && isnan(value.real);
        put_value(fields, row, value, arena);
    }
    return !has_nan;
}

/* The record's size and its header's, for rows whose types and then values are in `pieces`. */
static struct piece make_sizes(const struct piece *pieces, uint32_t width, uint32_t rows,
                               struct arena *arena)
{
    char *slot;
    uint64_t *types = ARENA_NEW(arena, uint64_t, rows), *values = ARENA_NEW(arena, uint64_t, rows);
    struct piece piece = piece_with_slots(rows, &slot, arena);
    if (arena->failed)
        return piece;
    pieces_add_sizes(pieces, width, rows, types);
    pieces_add_sizes(pieces + width, width, rows, values);
    for (uint32_t row = 0; row < rows; row++, slot += SLOT_BYTES) {
        /* The header's size counts itself. */
        size_t header =
            types[row] + sqlite_varint_size(types[row] + sqlite_varint_size(types[row]));
        arena->failed |= header + values[row] > INT32_MAX;
        char *end = sqlite_varint_put(store_u32(slot, (uint32_t)(header + values[row])), header);
        piece_set(piece, row, text_between(slot, end));
    }
    return piece;
}

int sqlite_records_encode(const struct sink *sink, const struct columns *columns,
                          struct buffer *part, struct error *err)
{
    SCOPED_ARENA arena = {0};
    uint32_t width = columns->count, rows = columns->rows;
    struct piece *pieces = ARENA_NEW(&arena, struct piece, 1 + 2 * (size_t)width);
    for (uint32_t column = 0; column < width; column++) {
        struct fields fields = {.values = piece_new(rows, &arena)};
        fields.types = piece_with_slots(rows, &fields.slots, &arena);
        const struct vector *stored =
            sqlite_store(columns->items[column], rows, &sink->summaries[column], &arena);
        if (arena.failed)
            return error_no_memory(err);
        if (!put_column(fields, stored, rows, &arena))
            return error_set(err, EINVAL,
                             "column \"%s\" holds NaN, which SQLite cannot store; "
                             "leave those rows out, or write Avro or CSV",
                             excerpt_of(text_of(sink->names[column])).text);
        pieces[1 + column] = fields.types;
        pieces[1 + width + column] = fields.values;
    }
    if (!pieces)
        return error_no_memory(err);
    pieces[0] = make_sizes(pieces + 1, width, rows, &arena);
    return pieces_join(pieces, 1 + 2 * (size_t)width, rows, &arena, part, err);
}
