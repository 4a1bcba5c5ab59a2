#include "engine/base/alloc_guard.h"

#include "engine/base/arena.h"

#include <setjmp.h>
#include <stdlib.h>

struct fence {
    struct arena arena;
    jmp_buf out_of_memory;
};

static _Thread_local struct fence *current;

void *fence_resize(void *old, size_t old_size, size_t size)
{
    if (!current)
        return realloc(old, size);
    void *memory = arena_alloc(&current->arena, size);
    if (!memory)
        longjmp(current->out_of_memory, 1);
    return old ? memcpy(memory, old, MIN(old_size, size)) : memory;
}

void fence_free(void *memory)
{
    if (!current)
        free(memory);
}

static void *allocate(size_t size)
{
    return fence_resize(NULL, 0, size);
}

__attribute__((constructor)) static void hook_jansson(void)
{
    json_set_alloc_funcs(allocate, fence_free);
}

static int try_work(struct fence *fence, int (*work)(void *context), void *context,
                    struct error *err)
{
    if (setjmp(fence->out_of_memory))
        return error_no_memory(err);
    current = fence;
    return work(context);
}

int fence_run(int (*work)(void *context), void *context, struct error *err)
{
    struct fence fence = {0};
    int status = try_work(&fence, work, context, err);
    current = NULL;
    arena_free(&fence.arena);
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

json_t *fence_load_json(struct text text, size_t flags, json_error_t *fault)
{
    struct loading loading = {text, flags, fault, NULL};
    if (fence_run(load, &loading, &(struct error){0}) < 0 && fault)
        *fault = (json_error_t){.line = -1, .text = "out of memory"};
    return loading.json;
}
