#include "engine/exec/core/context.h"

#include "engine/base/files.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>

void context_init(struct context *context, struct engine *engine, struct progress *progress)
{
    *context = (struct context){
        .engine = engine, .progress = progress, .spill = {.lock = PTHREAD_MUTEX_INITIALIZER}};
}

void context_free(struct context *context)
{
    for (size_t file = 0; file < MIN(context->spill.turn, SPILL_FILES); file++)
        fd_drop(&context->spill.fds[file]);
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

void memory_settle(const struct engine *engine)
{
    char sizes[128] = {0}, *resident;
    SCOPED_FD fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || file_read_at(fd, sizes, sizeof sizes - 1, 0) < 0 ||
        !(resident = strchr(sizes, ' ')))
        return;
    if (strtoull(resident, NULL, 10) * (size_t)getpagesize() > 2 * engine->held_limit)
        malloc_trim(0);
}
