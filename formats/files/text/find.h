/* Searches within a line that is followed by slack. */
#pragma once

#include "engine/base/lane.h"

/* The first `byte` or `other` from `at` on; or `end`. */
ALWAYS_INLINE const char *find_either(const char *at, const char *end, char byte, char other)
{
    for (; at < end; at += sizeof(short_lane)) {
        short_lane bytes = short_lane_load(at);
        uint64_t hits = short_lane_bits((bytes == byte) | (bytes == other));
        if (hits)
            return MIN(at + __builtin_ctzll(hits), end);
    }
    return end;
}

/* The first quote that no backslash escapes; or NULL. */
ALWAYS_INLINE const char *find_closing_quote(const char *at, const char *end, bool *has_escapes)
{
    for (; (at = find_either(at, end, '"', '\\')) < end && UNLIKELY(*at != '"'); at += 2)
        *has_escapes = true;
    return at < end ? at : NULL;
}
