/* The indexer on AVX-512. */
#include "formats/files/csv/index.h"

#ifdef __x86_64__
#include "engine/base/simd.h"

#include <immintrin.h>

#define SIMD_FUNCTION ALWAYS_INLINE AVX512_TARGET

struct chunk {
    __m512i bytes;
};

SIMD_FUNCTION struct chunk chunk_load(const char *from)
{
    return (struct chunk){_mm512_loadu_si512(from)};
}

SIMD_FUNCTION uint64_t chunk_equal(struct chunk chunk, char byte)
{
    return _mm512_cmpeq_epi8_mask(chunk.bytes, _mm512_set1_epi8(byte));
}

/*
 * A byte is compared with the one of note that has its low four bits. 128 less their difference
 * keeps its top bit only if there is no difference.
 */
SIMD_FUNCTION struct chunk chunk_note(struct chunk seen, struct chunk chunk, bool also_return)
{
    __m512i noted = _mm512_set4_epi32((int)(also_return ? 0xffff0d5c : 0xffffff5c), -1, -1, -1);
    seen.bytes |=
        chunk.bytes | _mm512_subs_epu8(_mm512_set1_epi8(-128),
                                       chunk.bytes ^ _mm512_shuffle_epi8(noted, chunk.bytes));
    return seen;
}

SIMD_FUNCTION bool chunk_has_high_bit(struct chunk seen)
{
    return _mm512_movepi8_mask(seen.bytes);
}

SIMD_FUNCTION void write_offsets_compressed(uint32_t *to, uint64_t bits, uint32_t base)
{
    const __m512i places = _mm512_set_epi64(
        0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
        0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    __m512i found = _mm512_mask_compress_epi8(places, bits, places),
            bases = _mm512_set1_epi32((int)base);
    for (int left = __builtin_popcountll(bits);; left -= 16, to += 16) {
        _mm512_storeu_si512(to, _mm512_cvtepu8_epi32(_mm512_castsi512_si128(found)) | bases);
        if (LIKELY(left <= 16))
            return;
        found = _mm512_alignr_epi32(found, found, 4);
    }
}

#include "formats/files/csv/index_loop.h"

AVX512_TARGET void index_avx512(struct text block, char separator, char line_end,
                                struct index *index)
{
    index_block(write_offsets_compressed, block, separator, line_end, index);
}
#endif
