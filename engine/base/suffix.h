/* Tells a repeated name from the first by _2, _3 and so on. */
#pragma once

#include "engine/base/arena.h"

typedef bool name_test(void *context, struct text name);

/*
 * The name with the first suffix past `*last` that is not taken, which becomes `*last`. Start that
 * at 1. NULL if memory runs out.
 */
static inline const char *name_with_suffix(const char *name, unsigned *last, name_test *is_taken,
                                           void *context, struct arena *arena)
{
    const char *candidate;
    do
        candidate = arena_printf(arena, "%s_%u", name, ++*last);
    while (candidate && is_taken(context, text_of(candidate)));
    return candidate;
}
