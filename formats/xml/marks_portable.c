/* The compiler turns these vectors into NEON, SSE2 or plain words. */
#include "formats/xml/marks.h"

#define SIMD_FUNCTION ALWAYS_INLINE

typedef signed char lane __attribute__((vector_size(16)));
typedef uint64_t lane_words __attribute__((vector_size(16)));

SIMD_FUNCTION uint64_t lane_bits(lane truths)
{
    const uint64_t bit_by_place = 0x8040201008040201, sum_of_bytes = 0x0101010101010101;
    lane_words words = (lane_words)truths & bit_by_place;
    return (words[0] * sum_of_bytes) >> 56 | (words[1] * sum_of_bytes) >> 56 << 8;
}

#include "formats/xml/marks_loop.h"

uint32_t marks_find_portable(struct text block, char quote, uint32_t *marks)
{
    return marks_find(block, quote, marks);
}
