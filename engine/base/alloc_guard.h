/*
 * jansson and avro-c do not check all of their allocations: when one fails they may crash, or drop
 * characters. Inside an allocation guard they take memory from an arena, and a failure leaves them
 * by a jump. So does a failure in libsnappy, which would otherwise end the program.
 */
#pragma once

#include "engine/base/arena.h"

#include <jansson.h>

/*
 * Returns what `work` does, or -ENOMEM if it was left. What the libraries allocate on this thread
 * meanwhile is freed at the end. The caller must own all else that `work` acquires.
 */
int alloc_guard_run(int (*work)(void *context), void *context, struct error *err);
/* The same in the caller's arena, which keeps the memory. -E2BIG if it would pass `most_bytes`. */
int alloc_guard_run_in(struct arena *arena, size_t most_bytes, int (*work)(void *context),
                       void *context);
/* realloc() for a library's hook. Outside an allocation guard it is just that. */
void *alloc_guard_resize(void *old, size_t old_size, size_t size);
/* For a library that calls jansson itself, maybe before this program has. */
void alloc_guard_hook_jansson(void);

/* json_loadb(), but `fault` may have the line -1 and the text "out of memory". */
json_t *alloc_guard_load_json(struct text text, size_t flags, json_error_t *fault);
