#include "engine/base/memory.h"

#include "engine/base/bytes.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20, LEAST_ADVISED_BYTES = 128 << 10 };

/* A small query fits in the heap's start, and one huge page would cost more than all its work. */
enum { UNADVISED_BYTES = 4 << 20 };
static char *heap_start;

__attribute__((constructor)) static void find_heap(void)
{
    heap_start = sbrk(0);
}

void memory_advise(void *memory, size_t size)
{
    static char *_Atomic advised_top; /* a call stalls the page faults of all other threads */
    if (!memory || size < LEAST_ADVISED_BYTES)
        return;
    char *begin = (char *)memory - (uintptr_t)memory % PAGE_BYTES, *top = sbrk(0);
    /* The heap's unused top is advised too, before the allocator's own notes have touched it. */
    bool is_in_heap = begin + PAGE_BYTES > heap_start && begin < top;
    if (is_in_heap && (char *)memory + size < heap_start + UNADVISED_BYTES)
        return;
    if (is_in_heap && atomic_exchange(&advised_top, top) != top)
        madvise(begin, (size_t)(top - begin), MADV_HUGEPAGE);
    else if (!is_in_heap && size >= HUGE_PAGE_BYTES)
        madvise(begin, (size_t)((char *)memory - begin) + size, MADV_HUGEPAGE);
}

void *memory_zeroed(size_t size)
{
    void *memory = calloc(1, size);
    memory_advise(memory, size);
    return memory;
}
