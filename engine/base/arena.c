#include "engine/base/arena.h"
#include "engine/base/memory.h"
#include "engine/base/spare_blocks.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* A chunk starts at a cache line, so that entries of that size each take just one. */
enum { LINE_BYTES = 64 };

struct arena_chunk {
    struct arena_chunk *next;
    size_t size;
    _Alignas(16) char data[];
};

/* The chunk after the current one: a spare if it is large enough, else a new one in its place. */
static struct arena_chunk *next_chunk(struct arena *arena, size_t size)
{
    struct arena_chunk **link = arena->current ? &arena->current->next : &arena->first;
    struct arena_chunk *spare = *link;
    if (spare && spare->size >= size)
        return spare;
    size_t usual = arena->current ? MIN(arena->current->size * 2, 256 * KIB) : 4 * KIB;
    size = MAX(size, usual);
    struct arena_chunk *chunk = spare_block_take(sizeof *chunk + LINE_BYTES + size + SLACK_BYTES);
    memory_advise(chunk, size);
    if (!chunk)
        return NULL;
    chunk->next = spare ? spare->next : NULL;
    chunk->size = size;
    free(spare);
    *link = chunk;
    return chunk;
}

void *arena_grow(struct arena *arena, size_t size)
{
    struct arena_chunk *chunk = next_chunk(arena, size);
    if (!chunk) {
        arena->failed = true;
        return NULL;
    }
    arena->current = chunk;
    char *start = chunk->data + (-(uintptr_t)chunk->data & (LINE_BYTES - 1));
    arena->next = start + size;
    arena->free_bytes = chunk->size - size;
    arena->used_bytes += size;
    return start;
}

void *arena_zeroed(struct arena *arena, size_t size)
{
    void *memory = arena_alloc(arena, size);
    return memory ? memset(memory, 0, size) : NULL;
}

char *arena_copy(struct arena *arena, struct text text)
{
    char *copy = arena_alloc(arena, text.size + 1);
    if (!copy)
        return NULL;
    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *string = arena_alloc(arena, size);
    if (!string)
        return NULL;
    va_start(args, format);
    vsnprintf(string, size, format, args);
    va_end(args);
    return string;
}

void arena_rewind(struct arena *arena, const struct arena *mark)
{
    arena->current = mark->current;
    arena->next = mark->next;
    arena->free_bytes = mark->free_bytes;
    arena->used_bytes = mark->used_bytes;
}

void arena_reset(struct arena *arena)
{
    arena_rewind(arena, &(struct arena){0});
}

void arena_free(struct arena *arena)
{
    while (arena->first) {
        struct arena_chunk *chunk = arena->first;
        arena->first = chunk->next;
        spare_block_give(chunk);
    }
    *arena = (struct arena){0};
}
