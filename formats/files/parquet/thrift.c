#include "formats/files/parquet/thrift.h"

enum { MOST_DEPTH = 32, LONG_LIST = 15 };

static uint32_t fail(struct thrift *thrift)
{
    thrift->has_failed = true;
    thrift->rest.size = 0;
    return 0;
}

static struct text take_bytes(struct thrift *thrift, uint64_t size)
{
    const char *bytes = text_take(&thrift->rest, size);
    return bytes ? (struct text){bytes, size} : (struct text){thrift->rest.data, fail(thrift)};
}

static uint32_t take_byte(struct thrift *thrift)
{
    const char *byte = text_take(&thrift->rest, 1);
    return byte ? (uint8_t)*byte : fail(thrift);
}

static uint64_t take_varint(struct thrift *thrift)
{
    uint64_t number;
    return text_take_varint(&thrift->rest, &number) ? number : fail(thrift);
}

/* Every item takes a byte at least. */
static uint32_t take_list_head(struct thrift *thrift, enum thrift_type *type)
{
    uint32_t head = take_byte(thrift);
    uint64_t count = head >> 4 == LONG_LIST ? take_varint(thrift) : head >> 4;
    *type = head & 15;
    return count <= thrift->rest.size ? (uint32_t)count : fail(thrift);
}

static bool take_field_head(struct thrift *thrift, struct thrift_field *field)
{
    uint32_t head = take_byte(thrift);
    field->type = head & 15;
    if (field->type == THRIFT_STOP)
        return false;
    field->id =
        (int16_t)(head >> 4 ? field->id + (int)(head >> 4) : zigzag_decode(take_varint(thrift)));
    field->value = thrift->rest.data;
    return !thrift->has_failed;
}

/* In a list, a truth value takes a byte. */
static enum thrift_type item_type(enum thrift_type type)
{
    return type == THRIFT_TRUE || type == THRIFT_FALSE ? THRIFT_BYTE : type;
}

static void skip(struct thrift *thrift, enum thrift_type type, unsigned depth)
{
    enum thrift_type inner;
    if (type == THRIFT_STOP || type > THRIFT_STRUCT || depth > MOST_DEPTH) {
        fail(thrift);
    } else if (type == THRIFT_STRUCT) {
        for (struct thrift_field field = {0}; take_field_head(thrift, &field);)
            skip(thrift, field.type, depth + 1);
    } else if (type == THRIFT_MAP) {
        uint64_t count = take_varint(thrift);
        for (uint32_t types = count ? take_byte(thrift) : 0; count && !thrift->has_failed;
             count--) {
            skip(thrift, item_type(types >> 4), depth + 1);
            skip(thrift, item_type(types & 15), depth + 1);
        }
    } else if (type >= THRIFT_LIST) {
        for (uint32_t count = take_list_head(thrift, &inner); count && !thrift->has_failed; count--)
            skip(thrift, item_type(inner), depth + 1);
    } else if (type >= THRIFT_I16 && type <= THRIFT_I64) {
        take_varint(thrift);
    } else {
        take_bytes(thrift, type == THRIFT_BINARY   ? take_varint(thrift)
                           : type == THRIFT_DOUBLE ? sizeof(double)
                                                   : type == THRIFT_BYTE);
    }
}

struct thrift_field thrift_enter(struct thrift *thrift, enum thrift_type type)
{
    if (type != THRIFT_STRUCT)
        fail(thrift);
    return (struct thrift_field){0};
}

bool thrift_next(struct thrift *thrift, struct thrift_field *field)
{
    if (field->value && field->value == thrift->rest.data)
        skip(thrift, field->type, 0);
    return take_field_head(thrift, field);
}

int64_t thrift_number(struct thrift *thrift, struct thrift_field field)
{
    if (field.type <= THRIFT_BYTE)
        return field.type == THRIFT_BYTE ? (int8_t)take_byte(thrift) : field.type == THRIFT_TRUE;
    return field.type <= THRIFT_I64 ? zigzag_decode(take_varint(thrift)) : fail(thrift);
}

uint32_t thrift_count(struct thrift *thrift, struct thrift_field field)
{
    int64_t number = thrift_number(thrift, field);
    return number >= 0 && number <= INT32_MAX ? (uint32_t)number : fail(thrift);
}

struct text thrift_bytes(struct thrift *thrift, struct thrift_field field)
{
    return take_bytes(thrift, field.type == THRIFT_BINARY ? take_varint(thrift) : fail(thrift));
}

uint32_t thrift_structs(struct thrift *thrift, struct thrift_field field)
{
    enum thrift_type type = THRIFT_STOP;
    uint32_t count = field.type == THRIFT_LIST ? take_list_head(thrift, &type) : fail(thrift);
    return !count || type == THRIFT_STRUCT ? count : fail(thrift);
}

struct text thrift_pass_struct(struct thrift *thrift)
{
    const char *begin = thrift->rest.data;
    skip(thrift, THRIFT_STRUCT, 0);
    return text_between(begin, thrift->rest.data);
}

void thrift_put_field(struct thrift_writer *writer, int id, enum thrift_type type)
{
    int step = id - writer->last_id < 16 ? id - writer->last_id : 0;
    buffer_append_byte(writer->out, (char)(step << 4 | (int)type));
    if (!step)
        buffer_append_zigzag(writer->out, id);
    writer->last_id = id;
}

void thrift_put_i32(struct thrift_writer *writer, int id, int64_t number)
{
    thrift_put_field(writer, id, THRIFT_I32);
    buffer_append_zigzag(writer->out, number);
}

void thrift_put_i64(struct thrift_writer *writer, int id, int64_t number)
{
    thrift_put_field(writer, id, THRIFT_I64);
    buffer_append_zigzag(writer->out, number);
}

void thrift_put_bytes(struct thrift_writer *writer, int id, struct text bytes)
{
    thrift_put_field(writer, id, THRIFT_BINARY);
    buffer_append_sized(writer->out, bytes);
}

void thrift_put_list(struct thrift_writer *writer, int id, enum thrift_type type, size_t count)
{
    thrift_put_field(writer, id, THRIFT_LIST);
    buffer_append_byte(writer->out, (char)(MIN(count, LONG_LIST) << 4 | type));
    if (count >= LONG_LIST)
        buffer_append_varint(writer->out, count);
}

struct thrift_writer thrift_put_struct(struct thrift_writer *writer, int id)
{
    thrift_put_field(writer, id, THRIFT_STRUCT);
    return (struct thrift_writer){writer->out, 0};
}

void thrift_end(struct thrift_writer *writer)
{
    buffer_append_byte(writer->out, THRIFT_STOP);
}
