/* A record is its header's size, a serial type for each value, and then the values. */
#include "engine/values/binary.h"
#include "formats/databases/sqlite/pages.h"

enum { SERIAL_NULL = 0, SERIAL_REAL = 7, SERIAL_ZERO = 8, SERIAL_BLOB = 12, SERIAL_TEXT = 13 };

ALWAYS_INLINE uint64_t serial_type(struct value value)
{
    static const uint8_t integer_by_bytes[] = {0, 1, 2, 3, 4, 5, 5, 6, 6};
    if (value.type == VALUE_STRING)
        return SERIAL_TEXT + 2 * (uint64_t)value.size;
    if (value.type == VALUE_DECIMAL)
        return (uint64_t)value.units <= 1
                   ? SERIAL_ZERO + (uint64_t)value.units
                   : integer_by_bytes[(71 - __builtin_clrsbll(value.units)) / 8];
    if (value.type == VALUE_BYTES)
        return SERIAL_BLOB + 2 * binary_size(value);
    return value.type == VALUE_DOUBLE ? SERIAL_REAL : SERIAL_NULL;
}

ALWAYS_INLINE size_t serial_size(uint64_t serial)
{
    static const uint8_t sizes[SERIAL_BLOB] = {0, 1, 2, 3, 4, 6, 8, 8};
    return serial < SERIAL_BLOB ? sizes[serial] : (serial - SERIAL_BLOB) / 2;
}

void sqlite_record_append(const struct value *row, uint32_t width, struct buffer *part)
{
    size_t types_size = 0, values_size = 0;
    for (uint32_t column = 0; column < width; column++) {
        uint64_t serial = serial_type(row[column]);
        types_size += sqlite_varint_size(serial);
        values_size += serial_size(serial);
    }
    /* The header's size counts itself. */
    size_t header_size =
        types_size + sqlite_varint_size(types_size + sqlite_varint_size(types_size));
    size_t size = header_size + values_size;
    char *type = size <= INT32_MAX ? buffer_reserve(part, sizeof(uint32_t) + size) : NULL;
    part->failed |= !type;
    if (!type)
        return;
    type = store_u32(type, (uint32_t)size);
    char *to = type + header_size;
    type = sqlite_varint_put(type, header_size);
    for (const struct value *value = row; value < row + width; value++) {
        uint64_t serial = serial_type(*value);
        size_t own = serial_size(serial);
        type = sqlite_varint_put(type, serial);
        if (value->type == VALUE_STRING)
            copy_with_slack(to, value->data, own);
        else if (value->type == VALUE_BYTES)
            binary_put_raw(to, *value);
        else if (own)
            store_u64(to, __builtin_bswap64((uint64_t)value->units << (64 - 8 * own)));
        to += own;
    }
    buffer_commit(part, to);
}
