/* The indexer on plain 64-bit words. */
#include "formats/files/csv/index.h"

#define SIMD_FUNCTION ALWAYS_INLINE

static const uint64_t ONES = 0x0101010101010101;

struct chunk {
    uint64_t words[8];
};

SIMD_FUNCTION struct chunk chunk_load(const char *from)
{
    struct chunk chunk;
    memcpy(&chunk, from, sizeof chunk);
    return chunk;
}

SIMD_FUNCTION uint64_t chunk_equal(struct chunk chunk, char byte)
{
    uint64_t mask = 0;
    for (int i = 0; i < 8; i++) {
        uint64_t differences = chunk.words[i] ^ ONES * (uint8_t)byte;
        uint64_t zeros = ~(((differences & ONES * 0x7f) + ONES * 0x7f) | differences) & ONES * 0x80;
        /* The product gathers each byte's top bit in the top byte. */
        mask |= zeros * 0x0002040810204081 >> 56 << i * 8;
    }
    return mask;
}

SIMD_FUNCTION struct chunk chunk_note(struct chunk seen, struct chunk chunk, bool also_return)
{
    for (int i = 0; i < 8; i++)
        seen.words[0] |= chunk.words[i] | ((chunk.words[i] ^ ONES * '\\') - ONES) |
                         (also_return ? (chunk.words[i] ^ ONES * '\r') - ONES : 0);
    return seen;
}

SIMD_FUNCTION bool chunk_has_high_bit(struct chunk seen)
{
    return seen.words[0] & ONES * 0x80;
}

#include "formats/files/csv/index_loop.h"

void index_portable(struct text block, char separator, char line_end, struct index *index)
{
    index_block(write_offsets_in_turn, block, separator, line_end, index);
}
