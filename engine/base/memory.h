/* Large allocations, for which a page fault for every 4 KiB would cost more than filling them. */
#pragma once

#include <stddef.h>

/* Asks for huge pages, if the memory is large enough to gain by them. */
void memory_advise(void *memory, size_t size);
/* calloc(), with that advice. */
void *memory_zeroed(size_t size);
