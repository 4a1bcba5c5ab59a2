#include "engine/base/alloc_guard.h"

#include "engine/base/arena.h"

#include <setjmp.h>
#include <stdlib.h>

struct alloc_guard {
    struct arena arena;
    jmp_buf out_of_memory;
};

static _Thread_local struct alloc_guard *current;

void *alloc_guard_resize(void *old, size_t old_size, size_t size)
{
    if (!current)
        return realloc(old, size);
    void *memory = arena_alloc(&current->arena, size);
    if (!memory)
        longjmp(current->out_of_memory, 1);
    return old ? memcpy(memory, old, MIN(old_size, size)) : memory;
}

void alloc_guard_free(void *memory)
{
    if (!current)
        free(memory);
}

static void *allocate(size_t size)
{
    return alloc_guard_resize(NULL, 0, size);
}

__attribute__((constructor)) static void hook_jansson(void)
{
    json_set_alloc_funcs(allocate, alloc_guard_free);
}

static int try_work(struct alloc_guard *alloc_guard, int (*work)(void *context), void *context,
                    struct error *err)
{
    if (setjmp(alloc_guard->out_of_memory))
        return error_no_memory(err);
    current = alloc_guard;
    return work(context);
}

int alloc_guard_run(int (*work)(void *context), void *context, struct error *err)
{
    struct alloc_guard alloc_guard = {0};
    int status = try_work(&alloc_guard, work, context, err);
    current = NULL;
    arena_free(&alloc_guard.arena);
    return status;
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
    json_t *fenced =
        json_loadb(loading->text.data, loading->text.size, loading->flags, loading->fault);
    /* Copying does check its allocations. */
    current = NULL;
    loading->json = json_deep_copy(fenced);
    return fenced && !loading->json ? -ENOMEM : 0;
}

json_t *alloc_guard_load_json(struct text text, size_t flags, json_error_t *fault)
{
    struct loading loading = {text, flags, fault, NULL};
    if (alloc_guard_run(load, &loading, &(struct error){0}) < 0 && fault)
        *fault = (json_error_t){.line = -1, .text = "out of memory"};
    return loading.json;
}
