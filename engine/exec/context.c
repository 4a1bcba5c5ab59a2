#include "engine/exec/context.h"

#include "engine/base/files.h"

void context_init(struct context *context, struct engine *engine, struct progress *progress)
{
    *context = (struct context){.engine = engine,
                                .progress = progress,
                                .spill = {.lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1}};
}

void context_free(struct context *context)
{
    fd_drop(&context->spill.fd);
    buffer_free(&context->files);
}

bool memory_hold(struct engine *engine, size_t bytes)
{
    if (atomic_fetch_add(&engine->held_bytes, bytes) + bytes <= engine->held_limit)
        return true;
    memory_release(engine, bytes);
    return false;
}

void memory_release(struct engine *engine, size_t bytes)
{
    engine->held_bytes -= bytes;
}
