#include "engine/base/spare_blocks.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Below the least, malloc() has a cache for each thread itself. */
enum { SPARE_COUNT = 16, LEAST_BYTES = 1 << 10, MOST_KEPT_BYTES = 1 << 20 };

struct spare {
    void *block;
    size_t size;
};

/* The oldest first. */
static _Thread_local struct spare spares[SPARE_COUNT];
static _Thread_local size_t count, kept_bytes;
static _Thread_local bool is_keeping;

static void *remove_spare(size_t place)
{
    void *block = spares[place].block;
    kept_bytes -= spares[place].size;
    memmove(&spares[place], &spares[place + 1], (--count - place) * sizeof *spares);
    return block;
}

void spare_blocks_begin(void)
{
#ifndef __SANITIZE_ADDRESS__ /* which must see each block freed */
    is_keeping = true;
#endif
}

void spare_blocks_end(void)
{
    is_keeping = false;
    while (count)
        free(remove_spare(count - 1));
}

void *spare_block_take(size_t size)
{
    for (size_t place = count; place-- > 0;)
        if (spares[place].size >= size && spares[place].size - size <= size / 4)
            return remove_spare(place);
    return malloc(size);
}

void spare_block_give(void *block)
{
    size_t size = is_keeping ? malloc_usable_size(block) : 0;
    if (size < LEAST_BYTES || size > MOST_KEPT_BYTES) {
        free(block);
        return;
    }
    while (count == SPARE_COUNT || kept_bytes + size > MOST_KEPT_BYTES)
        free(remove_spare(0));
    spares[count++] = (struct spare){block, size};
    kept_bytes += size;
}
