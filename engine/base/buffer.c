#include "engine/base/buffer.h"
#include "engine/base/memory.h"
#include "engine/base/spare_blocks.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

char *buffer_grow(struct buffer *buffer, size_t more)
{
    size_t capacity = MAX(buffer->size + more + 64, buffer->capacity + buffer->capacity / 2);
    char *data = buffer->data ? realloc(buffer->data, capacity + SLACK_BYTES)
                              : spare_block_take(capacity + SLACK_BYTES);
    if (!data) {
        buffer->failed = true;
        return NULL;
    }
    memory_advise(data, capacity);
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

void buffer_fill(struct buffer *buffer, char byte, size_t count)
{
    char *room = buffer_reserve(buffer, count);
    if (room) {
        memset(room, byte, count);
        buffer->size += count;
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *room = buffer_reserve(buffer, size + 1);
    if (!room)
        return;
    va_start(args, format);
    vsnprintf(room, size + 1, format, args);
    va_end(args);
    buffer->size += size;
}

char *buffer_detach(struct buffer *buffer)
{
    char *data = realloc(buffer->data, buffer->size + SLACK_BYTES);
    if (!data)
        data = buffer->data;
    *buffer = (struct buffer){0};
    return data;
}

void buffer_free(struct buffer *buffer)
{
    spare_block_give(buffer->data);
    *buffer = (struct buffer){0};
}
