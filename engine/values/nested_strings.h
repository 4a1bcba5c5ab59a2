/* Finding the escapes and the end of a JSON string. For use within engine/values. */
#pragma once

#include "engine/base/lane.h"
#include "engine/values/nested.h"

#define ESCAPES "\"\\/bfnrt"

/* A bit for each quote, backslash or control character in one lane. */
ALWAYS_INLINE uint64_t find_stops(const char *at)
{
    short_lane bytes = short_lane_load(at);
    return short_lane_bits((bytes == '"') | (bytes == '\\') | ((bytes & (signed char)0xe0) == 0));
}

/* The first quote, backslash or control character, or else `end`. */
static inline const char *skip_plain(const char *at, const char *end)
{
    for (; end - at >= 8; at += 8) {
        uint64_t stops = nested_string_stops(load_u64(at));
        if (stops)
            return at + __builtin_ctzll(stops) / 8;
    }
    while (at < end && (uint8_t)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}
