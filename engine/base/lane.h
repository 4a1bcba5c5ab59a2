/* Vectors that every processor can run: the compiler makes them NEON, SSE2 or plain words. */
#pragma once

#include "engine/base/bytes.h"

typedef signed char short_lane __attribute__((vector_size(16)));

ALWAYS_INLINE short_lane short_lane_load(const char *from)
{
    short_lane bytes;
    memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

/* A bit for each byte of a comparison's result. */
ALWAYS_INLINE uint64_t short_lane_bits_portable(short_lane truths)
{
    typedef uint64_t lane_words __attribute__((vector_size(16)));
    const uint64_t bit_by_place = 0x8040201008040201, sum_of_bytes = 0x0101010101010101;
    lane_words words = (lane_words)truths & bit_by_place;
    return (words[0] * sum_of_bytes) >> 56 | (words[1] * sum_of_bytes) >> 56 << 8;
}

#ifdef __SSE2__
#include <emmintrin.h>
#define short_lane_bits(truths) ((uint64_t)(uint32_t)_mm_movemask_epi8((__m128i)(truths)))
#else
#define short_lane_bits short_lane_bits_portable
#endif
