/*
 * avro-c's generic values, which hold whatever the direct codec does not take.
 *
 * avro-c cuts a map's key at a NUL, and merges repeated keys. So it is told that a map is an array
 * of records, each a key and a value, which is written the same.
 */
#pragma once

#include "engine/base/arena.h"
#include "formats/files/avro/types.h"

#include <avro.h>

#define TOO_LARGE_VALUE "a nested value passes the limit of 1 GiB in memory"

enum { ENTRY_KEY, ENTRY_VALUE };

/* Starts zeroed, serves one schema on one thread, and ends with arena_free(). */
struct avro_generic {
    struct arena arena;
    avro_value_iface_t *any_node; /* the class of a union with a branch for each node */
};

/*
 * Calls `use` with a new value of the node's type, in an allocation guard, and returns what it
 * does. Or returns -ENOMEM, or -E2BIG for TOO_LARGE_VALUE.
 */
int avro_generic_run(struct avro_generic *generic, const struct avro_types *types,
                     const struct avro_node *node, int (*use)(void *context, avro_value_t *value),
                     void *context);

union scalar avro_generic_get(avro_value_t *value);
/* Text must be followed by slack. */
void avro_generic_set(avro_value_t *value, union scalar scalar);

static inline avro_value_t avro_generic_part(avro_value_t *value, size_t place)
{
    avro_value_t part = {0};
    avro_value_get_by_index(value, place, &part, NULL);
    return part;
}
