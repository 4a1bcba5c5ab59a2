/*
 * Thrift's compact protocol, in which a file's footer and its pages' headers are written. A reader
 * that meets anything amiss sets `has_failed`, and then gives zeros and no more fields.
 */
#pragma once

#include "engine/base/buffer.h"

enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_BYTE,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
};

struct thrift {
    struct text rest;
    bool has_failed;
};

struct thrift_field {
    int id;
    enum thrift_type type;
    const char *value; /* where it starts */
};

/* Visits the fields of a value of the type `struct_type`. A value that is not taken is skipped. */
#define FOR_THRIFT_FIELDS(field, thrift, struct_type)                                              \
    for (struct thrift_field field = thrift_enter(thrift, struct_type);                            \
         thrift_next(thrift, &(field));)

struct thrift_field thrift_enter(struct thrift *thrift, enum thrift_type type);
bool thrift_next(struct thrift *thrift, struct thrift_field *field);

/* These take the value of a field. */
int64_t thrift_number(struct thrift *thrift, struct thrift_field field);
/* A number from 0 to 2^31 - 1. */
uint32_t thrift_count(struct thrift *thrift, struct thrift_field field);
struct text thrift_bytes(struct thrift *thrift, struct thrift_field field);
/* Returns how many structs follow. */
uint32_t thrift_structs(struct thrift *thrift, struct thrift_field field);
/* Passes a struct in a list, and returns its bytes. */
struct text thrift_pass_struct(struct thrift *thrift);

/* Writes the fields of one struct, in the order of their ids. */
struct thrift_writer {
    struct buffer *out;
    int last_id;
};

void thrift_put_field(struct thrift_writer *writer, int id, enum thrift_type type);
void thrift_put_i32(struct thrift_writer *writer, int id, int64_t number);
void thrift_put_i64(struct thrift_writer *writer, int id, int64_t number);
void thrift_put_bytes(struct thrift_writer *writer, int id, struct text bytes);
/* The caller then appends the items. */
void thrift_put_list(struct thrift_writer *writer, int id, enum thrift_type type, size_t count);
/* Returns the writer of its fields. */
struct thrift_writer thrift_put_struct(struct thrift_writer *writer, int id);
void thrift_end(struct thrift_writer *writer);

static inline int64_t zigzag_decode(uint64_t zigzag)
{
    return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

static inline void buffer_append_zigzag(struct buffer *out, int64_t number)
{
    buffer_append_varint(out, (uint64_t)number << 1 ^ (uint64_t)(number >> 63));
}
