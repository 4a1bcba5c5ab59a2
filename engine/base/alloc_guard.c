#include "engine/base/alloc_guard.h"

#include "engine/base/libraries.h"

#include <setjmp.h>
#include <snappy-c.h>
#include <stdlib.h>

struct alloc_guard {
    struct arena *arena;
    size_t most_bytes;
    jmp_buf out_of_memory;
};

static _Thread_local struct alloc_guard *current;

void *alloc_guard_resize(void *old, size_t old_size, size_t size)
{
    if (!current)
        return realloc(old, size);
    if (current->arena->used_bytes + size > current->most_bytes)
        longjmp(current->out_of_memory, 1);
    void *memory = arena_alloc(current->arena, size);
    if (!memory)
        longjmp(current->out_of_memory, 1);
    return old ? memcpy(memory, old, MIN(old_size, size)) : memory;
}

static void release(void *memory)
{
    if (!current)
        free(memory);
}

static void *allocate(size_t size)
{
    return alloc_guard_resize(NULL, 0, size);
}

void alloc_guard_hook_jansson(void)
{
    json_set_alloc_funcs(allocate, release);
}
LIBRARY_SET_UP(json_loadb, alloc_guard_hook_jansson)

/* C++'s std::set_new_handler(). Without one, a failed `new` throws, which C cannot catch. */
void *set_new_handler(void (*handler)(void)) __asm__("_ZSt15set_new_handlerPFvvE");

static void leave_failed_new(void)
{
    if (!current)
        abort();
    current->arena->failed = true;
    longjmp(current->out_of_memory, 1);
}

static void hook_snappy(void)
{
    set_new_handler(leave_failed_new);
}
LIBRARY_SET_UP(snappy_compress, hook_snappy)

static int try_work(struct alloc_guard *alloc_guard, int (*work)(void *context), void *context)
{
    if (setjmp(alloc_guard->out_of_memory))
        return alloc_guard->arena->failed ? -ENOMEM : -E2BIG;
    current = alloc_guard;
    return work(context);
}

int alloc_guard_run_in(struct arena *arena, size_t most_bytes, int (*work)(void *context),
                       void *context)
{
    struct alloc_guard alloc_guard;
    alloc_guard.arena = arena;
    alloc_guard.most_bytes = most_bytes;
    int status = try_work(&alloc_guard, work, context);
    current = NULL;
    return status;
}

int alloc_guard_run(int (*work)(void *context), void *context, struct error *err)
{
    SCOPED_ARENA arena = {0};
    int status = alloc_guard_run_in(&arena, SIZE_MAX, work, context);
    return arena.failed ? error_no_memory(err) : status;
}

struct loading {
    struct text text;
    size_t flags;
    json_error_t *fault;
    json_t *json;
};

static int load(void *context)
{
    struct loading *loading = context;
    json_t *in_arena =
        json_loadb(loading->text.data, loading->text.size, loading->flags, loading->fault);
    /* Copying does check its allocations. */
    current = NULL;
    loading->json = json_deep_copy(in_arena);
    return in_arena && !loading->json ? -ENOMEM : 0;
}

json_t *alloc_guard_load_json(struct text text, size_t flags, json_error_t *fault)
{
    struct loading loading = {text, flags, fault, NULL};
    if (alloc_guard_run(load, &loading, &(struct error){0}) < 0 && fault)
        *fault = (json_error_t){.line = -1, .text = "out of memory"};
    return loading.json;
}
