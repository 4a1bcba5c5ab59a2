/*
 * Writes the snappy format. In a conversion from text, libsnappy's compressor takes two fifths of
 * the time. This one seeks only longer repeats: nearly twice as fast, and about a seventh larger.
 */
#pragma once

#include "engine/base/bytes.h"

static inline size_t avro_snappy_bound(size_t size)
{
    return 32 + size + size / 6;
}

/* `plain` and the room at `to` are followed by slack. Returns the end. */
char *avro_snappy_put(char *to, struct text plain);
