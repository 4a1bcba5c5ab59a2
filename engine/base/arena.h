/*
 * Memory that is freed all at once. A zeroed arena is empty and ready; one thread uses it at a
 * time. A failed allocation returns NULL and sets `failed`, so that a loop may check once at its
 * end.
 */
#pragma once

#include "engine/base/error.h"

struct arena {
    struct arena_chunk *first, *current;
    char *next;
    size_t free_bytes;
    size_t used_bytes; /* handed out since the last reset */
    bool failed;
};

#define SCOPED_ARENA __attribute__((cleanup(arena_free))) struct arena

void *arena_grow(struct arena *arena, size_t size);

static inline void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 15) & ~(size_t)15;
    if (UNLIKELY(size >= arena->free_bytes))
        return arena_grow(arena, size);
    char *memory = arena->next;
    arena->next += size;
    arena->free_bytes -= size;
    arena->used_bytes += size;
    return memory;
}

void *arena_zeroed(struct arena *arena, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)arena_zeroed(arena, sizeof(type) * (count)))

/* Both results end in a NUL. */
char *arena_copy(struct arena *arena, struct text text);
PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);

/* Takes back what was allocated since `mark` was copied from the arena. Keeps the memory. */
void arena_rewind(struct arena *arena, const struct arena *mark);
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
