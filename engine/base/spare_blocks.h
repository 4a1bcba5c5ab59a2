/*
 * Blocks that a task has freed and will soon want again, for its next batch or file. Workers share
 * few heaps, so going back to malloc() for each would have them queue at its lock.
 */
#pragma once

#include <stddef.h>

/* Between these two calls, the thread keeps a few of the blocks that it gives back. */
void spare_blocks_begin(void);
void spare_blocks_end(void);

/* As malloc() and free(), with which they may be mixed. */
void *spare_block_take(size_t size);
void spare_block_give(void *block);
