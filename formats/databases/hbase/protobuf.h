/*
 * The gateway's messages, as protocol buffers. Unlike its JSON and XML they need no base64, so a
 * cell is read where it lies. Only numbers and bytes occur in the messages used here.
 */
#pragma once

#include "engine/base/buffer.h"

/* The fields of each message. */
enum { LIST_TABLE = 1 };
enum { INFO_REGION = 2, REGION_START = 2 };
enum { SCHEMA_NAME = 1, SCHEMA_ATTRIBUTE = 2, SCHEMA_FAMILY = 3, FAMILY_NAME = 1 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_VALUE = 2 };
enum {
    SET_ROW = 1,
    ROW_KEY = 1,
    ROW_CELL = 2,
    CELL_COLUMN = 2,
    CELL_TIMESTAMP = 3,
    CELL_VALUE = 4
};
enum {
    SCANNER_START = 1,
    SCANNER_BATCH = 4,
    SCANNER_START_TIME = 5,
    SCANNER_VERSIONS = 7,
    SCANNER_FILTER = 8,
    SCANNER_CACHING = 9,
    SCANNER_CACHES_BLOCKS = 11,
};

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };

/* Reads a message's fields in turn. */
struct protobuf {
    const char *at, *end;
    bool is_broken;
    unsigned field;    /* the one just read */
    struct text bytes; /* its bytes */
};

static inline struct protobuf protobuf_of(struct text message)
{
    return (struct protobuf){.at = message.data, .end = message.data + message.size};
}

ALWAYS_INLINE uint64_t protobuf_take_number(struct protobuf *reader)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        uint8_t byte = (uint8_t)*reader->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    reader->is_broken = true;
    return 0;
}

/* Moves to the next field that holds bytes. False at the end, and where the message is broken. */
ALWAYS_INLINE bool protobuf_next(struct protobuf *reader)
{
    while (reader->at < reader->end) {
        uint64_t tag = protobuf_take_number(reader), number = protobuf_take_number(reader);
        if (tag % 8 == WIRE_NUMBER && !reader->is_broken)
            continue;
        reader->is_broken |= tag % 8 != WIRE_BYTES || number > (size_t)(reader->end - reader->at);
        if (reader->is_broken)
            return false;
        reader->field = (unsigned)(tag / 8);
        reader->bytes = (struct text){reader->at, number};
        reader->at += number;
        return true;
    }
    return false;
}

ALWAYS_INLINE bool protobuf_seek(struct protobuf *reader, unsigned field)
{
    while (protobuf_next(reader))
        if (reader->field == field)
            return true;
    return false;
}

/* The first such field, or no bytes. */
static inline struct text protobuf_find(struct text message, unsigned field)
{
    struct protobuf reader = protobuf_of(message);
    return protobuf_seek(&reader, field) ? reader.bytes : (struct text){message.data, 0};
}

/* The first such number, or 0. */
static inline uint64_t protobuf_find_number(struct text message, unsigned field)
{
    for (struct protobuf reader = protobuf_of(message); reader.at < reader.end;) {
        uint64_t tag = protobuf_take_number(&reader), number = protobuf_take_number(&reader);
        if (tag == (field << 3 | WIRE_NUMBER))
            return number;
        reader.at += tag % 8 == WIRE_BYTES ? MIN(number, (size_t)(reader.end - reader.at)) : 0;
    }
    return 0;
}

/* Of a whole field that holds `size` bytes. Field numbers are below 16. */
static inline size_t protobuf_size(size_t size)
{
    return 2 + (size_t)(63 - __builtin_clzll(size | 1)) / 7 + size;
}

static inline char *protobuf_put_head(char *to, unsigned field, size_t size)
{
    *to++ = (char)(field << 3 | WIRE_BYTES);
    return varint_put(to, size);
}

static inline void protobuf_append(struct buffer *out, unsigned field, struct text bytes)
{
    buffer_append_byte(out, (char)(field << 3 | WIRE_BYTES));
    buffer_append_sized(out, bytes);
}

static inline void protobuf_append_number(struct buffer *out, unsigned field, uint64_t number)
{
    buffer_append_byte(out, (char)(field << 3 | WIRE_NUMBER));
    buffer_append_varint(out, number);
}
