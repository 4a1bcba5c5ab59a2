#include "engine/base/memory.h"

#include "engine/base/bytes.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096, LEAST_ADVISED_BYTES = 1 << 20 };

void memory_advise(void *memory, size_t size)
{
    size_t before = (uintptr_t)memory % PAGE_BYTES;
    if (memory && size >= LEAST_ADVISED_BYTES)
        madvise((char *)memory - before, size + before, MADV_HUGEPAGE);
}

void *memory_zeroed(size_t size)
{
    void *memory = calloc(1, size);
    memory_advise(memory, size);
    return memory;
}
