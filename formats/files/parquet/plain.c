#include "formats/files/parquet/plain.h"

#include "engine/values/narrow.h"
#include "engine/values/timestamp.h"
#include "engine/vectors/bit_packing.h"
#include "engine/vectors/narrow.h"
#include "formats/files/pieces.h"

#include <math.h>

static bool append_int96(struct value value, struct buffer *out, struct arena *arena)
{
    value = value_is_text(value) ? scalar_read_text(value, arena) : value;
    if (!value_is_time(value))
        return false;
    int64_t day = time_day(value),
            nanos = (value.seconds - day * SECONDS_PER_DAY) * 1000000000 + value.nanos;
    buffer_append(out, &nanos, sizeof nanos);
    buffer_append(out, &(int32_t){(int32_t)(day + JULIAN_DAY_OF_1970)}, sizeof(int32_t));
    return true;
}

/* An integer whose range is given is converted as a decimal, which holds any. */
static bool append_ranged(const struct node *leaf, struct value value, struct buffer *out,
                          struct arena *arena)
{
    const struct scalar_type whole = {SCALAR_FIXED, LOGICAL_DECIMAL, sizeof(int128), LIMIT_DIGITS,
                                      0};
    union scalar scalar;
    if (!scalar_convert(&whole, value, ROUNDED, arena, &scalar))
        return false;
    uint64_t low = __builtin_bswap64(load_u64(scalar.bytes.data + 8));
    int128 number = (int128)((uint128)__builtin_bswap64(load_u64(scalar.bytes.data)) << 64 | low);
    uint32_t bits = MIN(leaf->integer_bits, 8 * leaf_width(leaf));
    buffer_append(out, &low, leaf_width(leaf));
    return leaf->is_unsigned ? !(number >> bits) : number >> (bits - 1) == number >> 127;
}

bool plain_append(const struct node *leaf, struct value value, struct buffer *out,
                  struct arena *arena)
{
    union scalar scalar = {0};
    if (leaf->physical == PHYSICAL_INT96)
        return append_int96(value, out, arena);
    if (leaf->integer_bits)
        return append_ranged(leaf, value, out, arena);
    if (leaf->is_half_float || !scalar_convert(&leaf->type, value, ROUNDED, arena, &scalar) ||
        (leaf->physical == PHYSICAL_FIXED && scalar.bytes.size != leaf->type.size))
        return false;
    if (leaf->physical == PHYSICAL_BYTES)
        buffer_append(out, &(uint32_t){(uint32_t)scalar.bytes.size}, sizeof(uint32_t));
    buffer_append_text(out, leaf_has_bytes(leaf)
                                ? scalar.bytes
                                : (struct text){(const char *)&scalar, leaf_width(leaf)});
    return true;
}

static void append_texts(const struct vector *vector, uint32_t rows, uint64_t *row_bytes,
                         struct buffer *out, struct arena *arena)
{
    struct piece texts = piece_printed(vector, rows, arena);
    size_t bytes = rows * sizeof(uint32_t);
    for (size_t row = 0; row < rows && !arena->failed; row++) {
        bytes += texts.sizes[row];
        row_bytes[row] += texts.sizes[row];
    }
    char *to = arena->failed ? NULL : buffer_reserve(out, bytes);
    for (size_t row = 0; to && row < rows; row++)
        if (vector_flag(vector, row) != ROW_MISSING)
            to = copy_with_slack(store_u32(to, texts.sizes[row]), texts.texts[row],
                                 texts.sizes[row]);
    if (to)
        buffer_commit(out, to);
}

KERNEL void scale_up(const int64_t *restrict units, size_t count, int64_t factor,
                     int64_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (int64_t)((uint64_t)units[i] * (uint64_t)factor);
}

/* False unless every product is sure to lie within the limit. */
static bool multiply(const struct vector *vector, uint32_t rows, int64_t factor, int64_t limit,
                     int64_t *out)
{
    struct int_range range = int_range_of(vector->units, vector->flags, rows);
    scale_up(vector->units, rows, factor, out);
    return range.least > -limit / factor && range.greatest < limit / factor;
}

static bool take_ticks(uint32_t scale, const struct vector *times, uint32_t rows, int64_t *out)
{
    uint32_t per_tick = (uint32_t)POWERS_OF_TEN[9 - scale], rest = 0;
    if (!multiply(times, rows, POWERS_OF_TEN[scale], INT64_MAX, out))
        return false;
    for (uint32_t row = 0; times->type == VALUE_TIME && times->nanos && row < rows; row++) {
        if (times->nanos[row] && !vector_flag(times, row)) {
            out[row] += times->nanos[row] / per_tick;
            rest |= times->nanos[row] % per_tick;
        }
    }
    return !rest;
}

static bool take_doubles(const struct vector *vector, uint32_t rows, int64_t *out)
{
    if (vector->type == VALUE_DOUBLE && !vector->cells)
        return memcpy(out, vector->reals, rows * sizeof *out);
    if (!vector_is_exact(vector))
        return false;
    for (uint32_t row = 0; row < rows; row++) {
        unsigned flag = vector_flag(vector, row);
        if (flag == ROW_ODD && !value_is_number(vector->cells[row]))
            return false;
        double real = flag == ROW_ODD ? number_to_double(vector->cells[row])
                      : flag          ? 0
                                      : exact_to_double(vector_exact(vector, row));
        /* A whole number that long may be an id, which must not be rounded. */
        if (fabs(real) >= (double)POWERS_OF_TEN[DOUBLE_SAFE_DIGITS])
            return false;
        memcpy(out + row, &real, sizeof real);
    }
    return true;
}

static bool take_words(const struct node *leaf, const struct vector *vector, uint32_t rows,
                       int64_t *out)
{
    const struct scalar_type *type = &leaf->type;
    int64_t limit = leaf->physical == PHYSICAL_INT32 ? INT32_MAX : INT64_MAX;
    if (type->kind == SCALAR_DOUBLE)
        return take_doubles(vector, rows, out);
    if (vector->cells)
        return false;
    if (type->logical == LOGICAL_TIMESTAMP)
        return vector_is_time(vector) && take_ticks(type->scale, vector, rows, out);
    bool is_date = type->logical == LOGICAL_DATE && vector->type == VALUE_DATE;
    bool is_truth = type->kind == SCALAR_BOOLEAN && vector->type == VALUE_BOOL;
    for (uint32_t row = 0; (is_date || is_truth) && row < rows; row++)
        out[row] = is_date ? vector->units[row] / SECONDS_PER_DAY : vector->truths[row];
    if (is_date || is_truth)
        return true;
    if (type->logical == LOGICAL_DECIMAL)
        limit = MIN(limit, POWERS_OF_TEN[MIN(type->precision, DECIMAL_MAX_SCALE)]);
    return (type->kind == SCALAR_INT32 || type->kind == SCALAR_INT64) &&
           type->logical <= LOGICAL_DECIMAL && !leaf->integer_bits &&
           vector->type == VALUE_DECIMAL && type->scale - vector->scale <= DECIMAL_MAX_SCALE &&
           multiply(vector, rows, POWERS_OF_TEN[type->scale - vector->scale], limit, out);
}

bool plain_append_all(const struct node *leaf, const struct vector *vector, uint32_t rows,
                      uint64_t *row_bytes, struct buffer *out, struct arena *arena)
{
    if (leaf->physical == PHYSICAL_BYTES && leaf->type.kind == SCALAR_STRING) {
        append_texts(vector, rows, row_bytes, out, arena);
        return true;
    }
    int64_t words[BATCH_ROWS];
    const struct vector *read =
        leaf_has_bytes(leaf) ? NULL : vector_narrow(vector, rows, NULL, arena);
    if (!read || !take_words(leaf, read, rows, words))
        return false;
    size_t width = leaf_width(leaf);
    char *to = buffer_reserve(out, rows * width);
    if (to && width == sizeof *words && !vector->flags)
        to = mempcpy(to, words, rows * width);
    else
        for (uint32_t row = 0; to && row < rows;
             to += vector_flag(vector, row++) == ROW_MISSING ? 0 : width)
            store_u64(to, (uint64_t)words[row]);
    if (to)
        buffer_commit(out, to);
    return true;
}
