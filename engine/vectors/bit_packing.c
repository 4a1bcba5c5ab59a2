#include "engine/vectors/bit_packing.h"

#include "engine/vectors/vector.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* So many bits can be read with one load, wherever in a byte they start. A group is whole bytes. */
enum { MOST_LOADED_BITS = 56, GROUP = 8 };

static const uint8_t NO_FLAGS[BATCH_ROWS];

KERNEL struct int_range find_range(const int64_t *values, const uint8_t *flags, size_t count)
{
    int64_t least = INT64_MAX, greatest = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        int64_t skip = -(int64_t)(flags[i] != 0), kept = values[i] & ~skip;
        int64_t low = kept | (INT64_MAX & skip), high = kept | (INT64_MIN & skip);
        least = MIN(least, low);
        greatest = MAX(greatest, high);
    }
    return (struct int_range){least, greatest};
}

struct int_range int_range_of(const int64_t *values, const uint8_t *flags, uint32_t count)
{
    struct int_range all = {INT64_MAX, INT64_MIN};
    for (size_t at = 0; at < count; at += BATCH_ROWS) {
        struct int_range own =
            find_range(values + at, flags ? flags + at : NO_FLAGS, MIN(count - at, BATCH_ROWS));
        all = (struct int_range){MIN(all.least, own.least), MAX(all.greatest, own.greatest)};
    }
    return all;
}

static size_t packed_bytes(size_t count, unsigned bits)
{
    return (count * bits + 7) / 8;
}

KERNEL void take_distances(const int64_t *restrict values, const uint8_t *restrict flags,
                           size_t count, uint64_t base, uint64_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = ((uint64_t)values[i] - base) & -(uint64_t)(flags[i] == 0);
}

KERNEL void join_pairs(const uint64_t *restrict words, size_t pairs, unsigned bits,
                       uint64_t *restrict out)
{
    for (size_t i = 0; i < pairs; i++)
        out[i] = words[2 * i] | words[2 * i + 1] << bits;
}

/* Short words are first joined side by side, since the last loop takes one at a time. */
static void pack(char *to, uint64_t *words, uint64_t *spare, size_t count, unsigned bits)
{
    for (; 2 * bits <= MOST_LOADED_BITS; bits *= 2) {
        uint64_t *joined = spare;
        words[count] = 0;
        count = (count + 1) / 2;
        join_pairs(words, count, bits, joined);
        spare = words;
        words = joined;
    }
    uint64_t pending = 0;
    for (size_t i = 0, filled = 0; i < count; i++) {
        pending |= words[i] << filled;
        store_u64(to, pending);
        filled += bits;
        to += filled / 8;
        pending = pending >> filled / 8 * 4 >> filled / 8 * 4;
        filled %= 8;
    }
}

void bits_pack(struct buffer *out, const int64_t *values, const uint8_t *flags, uint32_t count,
               struct int_range range)
{
    if (range.least > range.greatest)
        range = (struct int_range){0};
    uint64_t base = (uint64_t)range.least, span = (uint64_t)range.greatest - base;
    unsigned bits = span >> MOST_LOADED_BITS ? 64 : span ? 64 - (unsigned)__builtin_clzll(span) : 0;
    char *to = buffer_reserve(out, 1 + VARINT_MAX_BYTES + packed_bytes(count, bits));
    if (!to)
        return;
    *to++ = (char)bits;
    to = varint_put(to, base << 1 ^ -(base >> 63));
    if (bits) {
        uint64_t distances[BATCH_ROWS + 1], spare[BATCH_ROWS / 2 + 1];
        take_distances(values, flags ? flags : NO_FLAGS, count, base, distances);
        pack(to, distances, spare, count, bits);
    }
    buffer_commit(out, to + packed_bytes(count, bits));
}

struct packed {
    const char *bytes;
    uint64_t base, mask;
    unsigned bits;
};

#ifdef __x86_64__
AVX512_TARGET static void unpack_avx512(struct packed from, size_t groups, int64_t *out)
{
    __m512i starts =
        _mm512_mul_epu32(_mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7), _mm512_set1_epi64(from.bits));
    __m512i places = _mm512_srli_epi64(starts, 3), shifts = starts & 7;
    places = places * 0x0101010101010101 + 0x0706050403020100;
    for (size_t group = 0; group < groups; group++) {
        __m512i words =
            _mm512_permutexvar_epi8(places, _mm512_loadu_si512(from.bytes + group * from.bits));
        words = _mm512_srlv_epi64(words, shifts) & (int64_t)from.mask;
        _mm512_storeu_si512(out + group * GROUP,
                            _mm512_add_epi64(words, _mm512_set1_epi64((int64_t)from.base)));
    }
}

/* A shuffle stays within 16 bytes, so each pair of values has its own load. */
AVX2_TARGET static void unpack_avx2(struct packed from, size_t groups, int64_t *out)
{
    for (size_t half = 0; half < GROUP; half += GROUP / 2) {
        size_t first = half * from.bits / 8, second = (half + 2) * from.bits / 8;
        __m256i starts = {(int64_t)half, (int64_t)half + 1, (int64_t)half + 2, (int64_t)half + 3};
        starts *= from.bits;
        __m256i places = _mm256_srli_epi64(starts, 3), shifts = starts & 7;
        places = (places - _mm256_unpacklo_epi64(places, places)) * 0x0101010101010101 +
                 0x0706050403020100;
        for (size_t group = 0; group < groups; group++) {
            const char *at = from.bytes + group * from.bits;
            __m256i words =
                _mm256_loadu2_m128i((const void *)(at + second), (const void *)(at + first));
            words =
                _mm256_srlv_epi64(_mm256_shuffle_epi8(words, places), shifts) & (int64_t)from.mask;
            _mm256_storeu_si256((void *)(out + group * GROUP + half),
                                _mm256_add_epi64(words, _mm256_set1_epi64x((int64_t)from.base)));
        }
    }
}
#endif

/* Returns how many of the first values it has unpacked. */
static size_t unpack_groups(struct packed from, size_t groups, int64_t *out)
{
#ifdef __x86_64__
    if (simd_level == SIMD_AVX2) {
        (simd_has_avx512 ? unpack_avx512 : unpack_avx2)(from, groups, out);
        return groups * GROUP;
    }
#endif
    return 0;
}

KERNEL void unpack_rows(struct packed from, const uint16_t *restrict rows, size_t count,
                        int64_t *restrict out)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        size_t bit = (size_t)rows[i] * from.bits;
        out[i] = (int64_t)((load_u64(from.bytes + bit / 8) >> bit % 8 & from.mask) + from.base);
    }
}

KERNEL void fill(int64_t *out, size_t count, uint64_t value)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (int64_t)value;
}

/* One at a time, and with a second load for a number that reaches past the first. */
static void unpack_few(struct packed from, size_t first, size_t end, int64_t *out)
{
    for (size_t bit = first * from.bits; first < end; first++, bit += from.bits) {
        uint64_t word = load_u64(from.bytes + bit / 8) >> bit % 8;
        if (UNLIKELY(from.bits > MOST_LOADED_BITS))
            word |= load_u64(from.bytes + bit / 8 + 8) << (63 - bit % 8) << 1;
        *out++ = (int64_t)(word & from.mask);
    }
}

void bits_unpack_range(const char *bytes, unsigned bits, size_t first, size_t count, int64_t *out)
{
    struct packed packed = {bytes + first / GROUP * bits, 0, bits ? UINT64_MAX >> (64 - bits) : 0,
                            bits};
    size_t head = MIN(-first % GROUP, count);
    unpack_few(packed, first % GROUP, first % GROUP + head, out);
    packed.bytes += head ? bits : 0;
    size_t done =
        bits <= MOST_LOADED_BITS ? unpack_groups(packed, (count - head) / GROUP, out + head) : 0;
    unpack_few(packed, done, count - head, out + head + done);
}

KERNEL void clear_flagged(int64_t *restrict values, const uint8_t *restrict flags, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] &= -(int64_t)(flags[i] == 0);
}

bool bits_unpack(struct text *from, const uint8_t *flags, uint32_t count, struct selection rows,
                 int64_t *out)
{
    const char *head = text_take(from, 1);
    uint64_t zigzag;
    if (!head || (uint8_t)*head > 64 || !text_take_varint(from, &zigzag))
        return false;
    unsigned bits = (uint8_t)*head;
    uint64_t base = zigzag >> 1 ^ -(zigzag & 1);
    const char *words = text_take(from, packed_bytes(count, bits));
    if (!words)
        return false;
    if (bits) {
        struct packed packed = {words, base, UINT64_MAX >> (64 - bits), bits};
        size_t done = rows.count == count ? unpack_groups(packed, count / GROUP, out) : 0;
        unpack_rows(packed, rows.rows + done, rows.count - done, out + done);
    } else {
        fill(out, rows.count, base);
    }
    if (flags)
        clear_flagged(out, flags, rows.count);
    return true;
}
