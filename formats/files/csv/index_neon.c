/* The indexer on NEON. */
#include "formats/files/csv/index.h"

#ifdef __aarch64__
#include <arm_neon.h>

#define SIMD_FUNCTION ALWAYS_INLINE

/* Lane i of part k holds byte 4i + k, which lets shifts build a mask in order. */
struct chunk {
    uint8x16x4_t parts;
};

SIMD_FUNCTION struct chunk chunk_load(const char *from)
{
    return (struct chunk){vld4q_u8((const uint8_t *)from)};
}

SIMD_FUNCTION uint64_t chunk_equal(struct chunk chunk, char byte)
{
    uint8x16_t wanted = vdupq_n_u8((uint8_t)byte), *parts = chunk.parts.val;
    uint8x16_t low = vsriq_n_u8(vceqq_u8(parts[1], wanted), vceqq_u8(parts[0], wanted), 1);
    uint8x16_t high = vsriq_n_u8(vceqq_u8(parts[3], wanted), vceqq_u8(parts[2], wanted), 1);
    uint8x16_t nibbles = vsriq_n_u8(high, low, 2);
    uint16x8_t doubled = vreinterpretq_u16_u8(vsriq_n_u8(nibbles, nibbles, 4));
    return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(doubled, 4)), 0);
}

SIMD_FUNCTION struct chunk chunk_note(struct chunk seen, struct chunk chunk, bool also_return)
{
    for (int i = 0; i < 4; i++) {
        uint8x16_t part = chunk.parts.val[i];
        part = vorrq_u8(part, vceqq_u8(part, vdupq_n_u8('\\')));
        part = also_return ? vorrq_u8(part, vceqq_u8(part, vdupq_n_u8('\r'))) : part;
        seen.parts.val[0] = vorrq_u8(seen.parts.val[0], part);
    }
    return seen;
}

SIMD_FUNCTION bool chunk_has_high_bit(struct chunk seen)
{
    return vmaxvq_u8(seen.parts.val[0]) & 0x80;
}

#include "formats/files/csv/index_loop.h"

void index_neon(struct text block, char separator, char line_end, struct index *index)
{
    index_block(write_offsets_in_turn, block, separator, line_end, index);
}
#endif
