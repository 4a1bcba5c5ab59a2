#include "formats/files/avro/fields.h"

#include "engine/values/narrow.h"
#include "engine/values/timestamp.h"
#include "engine/vectors/narrow.h"
#include "formats/files/avro/match.h"
#include "formats/files/avro/scalar.h"
#include "formats/files/avro/wire.h"

/*
 * The loops for the usual types write every row into its slot, and flag in `left` the rows that
 * they may have got wrong. Those are then done again, one at a time.
 */
struct column {
    struct piece heads; /* a value's branch, and the value or the size of its text */
    char *slots;
    uint8_t *left;
    size_t rows;
    int branch;
};

struct avro_field avro_field_plan(const struct avro_types *types, uint32_t place, uint32_t column)
{
    struct avro_field field = {.member = avro_member_at(types, types->nodes, place),
                               .column = column};
    field.plain =
        avro_without_null(types, avro_inner(types, types->nodes, place), &field.null_branch);
    field.plain_branch = field.null_branch == NO_BRANCH ? NO_BRANCH : !field.null_branch;
    if (field.plain->kind == AVRO_UNION || avro_is_nested(field.plain))
        field.plain = NULL;
    return field;
}

ALWAYS_INLINE char *begin_head(struct column column, size_t row)
{
    char *slot = column.slots + row * SLOT_BYTES;
    *slot = (char)(2 * column.branch);
    return slot + (column.branch != NO_BRANCH);
}

ALWAYS_INLINE void end_head(struct column column, size_t row, const char *end)
{
    piece_set(column.heads, row, text_between(column.slots + row * SLOT_BYTES, end));
}

ALWAYS_INLINE void put_long(struct column column, size_t row, int64_t number)
{
    char *to = begin_head(column, row);
    *to = (char)((uint8_t)number << 1);
    end_head(column, row, (uint64_t)number < 64 ? to + 1 : wire_put_long(to, number));
}

static bool put_integers(struct column column, const struct avro_node *node,
                         const struct vector *vector)
{
    bool is_date = node->logical == LOGICAL_DATE && vector->type == VALUE_DATE;
    if (!is_date && (node->logical || vector->type != VALUE_DECIMAL || vector->scale))
        return false;
    bool is_short = node->kind == AVRO_INT32;
    for (size_t row = 0; row < column.rows; row++) {
        int64_t number = is_date ? vector->units[row] / SECONDS_PER_DAY : vector->units[row];
        column.left[row] = is_short && number != (int32_t)number;
        put_long(column, row, number);
    }
    return true;
}

static void put_times(struct column column, uint32_t scale, const struct vector *vector)
{
    int64_t per_second = POWERS_OF_TEN[scale], ticks;
    uint32_t nanos_per_tick = (uint32_t)POWERS_OF_TEN[9 - scale];
    for (size_t row = 0; row < column.rows; row++) {
        uint32_t nanos = vector->type == VALUE_TIME && vector->nanos ? vector->nanos[row] : 0;
        column.left[row] =
            __builtin_mul_overflow(vector->units[row], per_second, &ticks) ||
            (nanos && (nanos % nanos_per_tick ||
                       __builtin_add_overflow(ticks, nanos / nanos_per_tick, &ticks)));
        put_long(column, row, ticks);
    }
}

static void put_decimals(struct column column, const struct avro_node *node,
                         const struct vector *vector)
{
    int64_t factor = POWERS_OF_TEN[node->scale - vector->scale], units;
    int64_t limit = POWERS_OF_TEN[MIN(node->precision, DECIMAL_MAX_SCALE)];
    for (size_t row = 0; row < column.rows; row++) {
        column.left[row] = __builtin_mul_overflow(vector->units[row], factor, &units) ||
                           units >= limit || units <= -limit;
        int size = (71 - __builtin_clrsbll(units)) / 8;
        char *to = begin_head(column, row);
        *to++ = (char)(2 * size);
        store_u64(to, __builtin_bswap64((uint64_t)units << (64 - 8 * size)));
        end_head(column, row, to + size);
    }
}

static void put_doubles(struct column column, const struct vector *vector)
{
    bool is_exact = vector->type == VALUE_DECIMAL;
    int64_t limit = POWERS_OF_TEN[DOUBLE_SAFE_DIGITS];
    double divisor = is_exact ? (double)POWERS_OF_TEN[vector->scale] : 1;
    for (size_t row = 0; row < column.rows; row++) {
        double real = is_exact ? (double)vector->units[row] / divisor : vector->reals[row];
        column.left[row] =
            is_exact && (vector->units[row] >= limit || vector->units[row] <= -limit);
        end_head(column, row, store_u64(begin_head(column, row), load_u64(&real)));
    }
}

/* False if there is no loop for this type from this vector. */
static bool put_measures(struct column column, const struct avro_node *node,
                         const struct vector *vector)
{
    bool is_decimal = vector->type == VALUE_DECIMAL;
    if (node->kind == AVRO_INT64 && node->logical == LOGICAL_TIMESTAMP && vector_is_time(vector))
        put_times(column, node->scale, vector);
    else if (node->kind == AVRO_INT32 || node->kind == AVRO_INT64)
        return put_integers(column, node, vector);
    else if (node->kind == AVRO_DOUBLE && (is_decimal || vector->type == VALUE_DOUBLE))
        put_doubles(column, vector);
    else if (node->kind == AVRO_BYTES && node->logical == LOGICAL_DECIMAL && is_decimal &&
             node->scale - vector->scale <= DECIMAL_MAX_SCALE)
        put_decimals(column, node, vector);
    else
        return false;
    return true;
}

static bool put_scalar(struct column column, size_t row, const struct avro_node *node,
                       union scalar scalar, struct arena *arena)
{
    char *to = begin_head(column, row);
    if (node->kind == AVRO_FLOAT || node->kind == AVRO_DOUBLE) {
        end_head(column, row,
                 store_u64(to, load_u64(&scalar)) - (node->kind == AVRO_FLOAT ? 4 : 0));
    } else if (node->kind == AVRO_BOOLEAN) {
        *to = (char)scalar.number;
        end_head(column, row, to + 1);
    } else if (node->kind == AVRO_INT32 || node->kind == AVRO_INT64 || node->kind == AVRO_ENUM) {
        put_long(column, row, scalar.number);
    } else {
        char *room = arena_alloc(arena, 1 + VARINT_MAX_BYTES + scalar.bytes.size);
        if (!room)
            return false;
        *room = (char)(2 * column.branch);
        to = room + (column.branch != NO_BRANCH);
        to = node->kind == AVRO_FIXED ? mempcpy(to, scalar.bytes.data, scalar.bytes.size)
                                      : wire_put_bytes(to, scalar.bytes);
        piece_set(column.heads, row, text_between(room, to));
    }
    return true;
}

static int put_left(struct avro_encoder *encoder, const struct avro_field *field,
                    const struct vector *vector, struct column column, struct arena *arena)
{
    static const char branches[2 + SLACK_BYTES] = {0, 2};
    bool has_column = field->column != NO_COLUMN;
    struct text missing = {0}; /* is written the same in every row */
    if (field->null_branch != NO_BRANCH && has_column)
        missing = (struct text){branches + field->null_branch, 1};
    for (size_t row = 0; row < column.rows; row++) {
        if (!column.left[row])
            continue;
        struct value value = vector_cell(vector, row);
        struct text other = {0}, *bytes = value.type == VALUE_MISSING ? &missing : &other;
        union scalar scalar = {0};
        if (value.type != VALUE_MISSING && field->plain &&
            avro_scalar_convert(&encoder->types, field->plain, value, ROUNDED, arena, &scalar) &&
            put_scalar(column, row, field->plain, scalar, arena))
            continue;
        int status = bytes->data ? 0
                                 : avro_encode_field(encoder, field->member,
                                                     has_column ? &value : NULL, arena, bytes);
        if (status < 0)
            return status;
        piece_set(column.heads, row, *bytes);
    }
    return 0;
}

int avro_field_encode(struct avro_encoder *encoder, const struct avro_field *field,
                      const struct vector *vector, uint32_t rows, struct piece *out,
                      struct arena *arena)
{
    const struct avro_node *node = vector ? field->plain : NULL;
    bool is_string = node && node->kind == AVRO_STRING && !node->logical;
    struct column column = {
        .left = arena_zeroed(arena, rows), .rows = rows, .branch = field->plain_branch};
    out[0] = column.heads = piece_with_slots(rows, &column.slots, arena);
    vector = vector ? vector : &VECTOR_MISSING;
    const struct vector *read =
        !node || is_string ? vector : vector_narrow(vector, rows, NULL, arena);
    if (is_string)
        out[1] = piece_printed(vector, rows, arena);
    if (arena->failed)
        return -ENOMEM;
    for (size_t row = 0; is_string && row < rows; row++)
        put_long(column, row, out[1].sizes[row]);
    if (!is_string && !(node && put_measures(column, node, read)))
        memset(column.left, true, rows);
    uint8_t irregular = is_string ? ROW_MISSING : ROW_MISSING | ROW_ODD;
    for (size_t row = 0; read->flags && row < rows; row++)
        column.left[row] |= read->flags[row] & irregular;
    int status = put_left(encoder, field, vector, column, arena);
    return status < 0 ? status : 1 + is_string;
}
