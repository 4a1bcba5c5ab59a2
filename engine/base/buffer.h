/*
 * Bytes that grow, also used as an array of any type. A zeroed buffer is empty and ready.
 * A failed allocation drops the write and sets `failed`: check it before using the contents.
 */
#pragma once

#include "engine/base/error.h"

struct buffer {
    char *data;
    size_t size, capacity;
    bool failed;
};

#define SCOPED_BUFFER __attribute__((cleanup(buffer_free))) struct buffer
#define BUFFER_ITEMS(buffer, type) ((type *)(void *)(buffer)->data)
#define BUFFER_COUNT(buffer, type) ((buffer)->size / sizeof(type))

char *buffer_grow(struct buffer *buffer, size_t more);

/* Returns room for `more` bytes at the end, or NULL. buffer_commit() keeps what was written. */
static inline char *buffer_reserve(struct buffer *buffer, size_t more)
{
    if (LIKELY(more < buffer->capacity - buffer->size))
        return buffer->data + buffer->size;
    return buffer_grow(buffer, more);
}

static inline void buffer_commit(struct buffer *buffer, const char *end)
{
    buffer->size = (size_t)(end - buffer->data);
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    char *room = size ? buffer_reserve(buffer, size) : NULL;
    if (room) {
        memcpy(room, data, size);
        buffer->size += size;
    }
}

static inline void buffer_append_text(struct buffer *buffer, struct text text)
{
    buffer_append(buffer, text.data, text.size);
}

static inline void buffer_append_byte(struct buffer *buffer, char byte)
{
    buffer_append(buffer, &byte, 1);
}

static inline void buffer_append_varint(struct buffer *buffer, uint64_t number)
{
    char *room = buffer_reserve(buffer, VARINT_MAX_BYTES);
    if (room)
        buffer_commit(buffer, varint_put(room, number));
}

/* Its size as a varint, and then its bytes. */
static inline void buffer_append_sized(struct buffer *buffer, struct text text)
{
    buffer_append_varint(buffer, text.size);
    buffer_append_text(buffer, text);
}

/* Borrows what buffer_append_sized() wrote, and moves past it. Nothing is checked. */
static inline struct text text_take_sized(const char **from)
{
    size_t size = varint_take(from);
    *from += size;
    return (struct text){*from - size, size};
}

static inline struct text buffer_text(const struct buffer *buffer)
{
    return (struct text){buffer->data, buffer->size};
}

static inline int buffer_check(const struct buffer *buffer, struct error *err)
{
    return buffer->failed ? error_no_memory(err) : 0;
}

void buffer_fill(struct buffer *buffer, char byte, size_t count);
/* Leaves a NUL just past the end. */
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
/* Hands the memory, cut to size, to the caller and empties the buffer. */
char *buffer_detach(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
