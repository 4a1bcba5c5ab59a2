/* In short loops the processor overlaps the cache misses of more rows than in one long one. */
#include "engine/exec/hash/short_keys.h"

#include "engine/base/simd.h"

/* The entries that the keys would have, each as its words and then its size and hash. */
struct wanted {
    uint64_t words[BATCH_ROWS][2], tails[BATCH_ROWS];
};

static bool is_short(struct value key)
{
    return value_has_bytes(key) && key.size <= KEY_INLINE_BYTES;
}

static size_t describe(const struct value *keys, size_t row, size_t count, struct wanted *wanted)
{
    for (; row < count && is_short(keys[row]); row++) {
        struct key_entry entry = key_entry_of(value_bytes(keys[row]));
        wanted->words[row][0] = entry.words[0];
        wanted->words[row][1] = entry.words[1];
        wanted->tails[row] = (uint64_t)entry.hash << 32 | entry.size;
    }
    return row;
}

#ifdef __x86_64__
#include <immintrin.h>

ALWAYS_INLINE AVX512_TARGET __m512i load_four(const struct value *keys, __m512i cells)
{
    __m512i texts = _mm512_castsi128_si512(_mm_loadu_si128((const void *)keys[0].data));
    texts = _mm512_inserti32x4(texts, _mm_loadu_si128((const void *)keys[1].data), 1);
    texts = _mm512_inserti32x4(texts, _mm_loadu_si128((const void *)keys[2].data), 2);
    texts = _mm512_inserti32x4(texts, _mm_loadu_si128((const void *)keys[3].data), 3);
    __m512i places = _mm512_broadcast_i32x4(_mm_set_epi64x(0x0f0e0d0c0b0a0908, 0x0706050403020100));
    __m512i sizes = _mm512_shuffle_epi8(cells, _mm512_set1_epi8(offsetof(struct value, size)));
    return _mm512_maskz_mov_epi8(_mm512_cmplt_epu8_mask(places, sizes), texts);
}

AVX512_TARGET static size_t describe_by_eights(const struct value *keys, size_t count,
                                               struct wanted *wanted)
{
    const __m512i evens = _mm512_set_epi64(14, 12, 10, 8, 6, 4, 2, 0), odds = evens + 1;
    /* Moves a word's top four bytes, reversed, to its upper half. */
    const __m512i turn = _mm512_broadcast_i32x4(_mm_set_epi32(0x0c0d0e0f, -1, 0x04050607, -1));
    size_t row = 0;
    for (; row + 8 <= count; row += 8) {
        __m512i low = _mm512_loadu_si512(keys + row), high = _mm512_loadu_si512(keys + row + 4);
        __m512i tags = _mm512_permutex2var_epi64(low, odds, high), sizes = tags & UINT32_MAX;
        if (_mm512_cmplt_epu64_mask(tags & (int64_t)value_tag(0, UINT16_MAX, 0),
                                    _mm512_set1_epi64((int64_t)value_tag(0, VALUE_TEXT, 0))) |
            _mm512_cmpgt_epu64_mask(sizes, _mm512_set1_epi64(KEY_INLINE_BYTES)))
            break;
        low = load_four(keys + row, low);
        high = load_four(keys + row + 4, high);
        _mm512_storeu_si512(wanted->words[row], low);
        _mm512_storeu_si512(wanted->words[row + 4], high);
        __m512i first = _mm512_permutex2var_epi64(low, evens, high),
                second =
                    _mm512_rol_epi64(_mm512_permutex2var_epi64(low, odds, high), KEY_TURN_BITS);
        __m512i sum = _mm512_add_epi64(
            _mm512_mullo_epi64(first, _mm512_set1_epi64((int64_t)KEY_FIRST_FACTOR)),
            _mm512_mullo_epi64(second, _mm512_set1_epi64((int64_t)KEY_SECOND_FACTOR)));
        _mm512_storeu_si512(wanted->tails + row, _mm512_shuffle_epi8(sum, turn) | sizes);
    }
    return row;
}
#endif

size_t short_keys_find(const struct key_table *table, const struct value *keys, size_t count,
                       uint32_t *ids, uint32_t *absent)
{
    struct wanted wanted;
    size_t described = 0;
#ifdef __x86_64__
    if (simd_has_avx512)
        described = describe_by_eights(keys, count, &wanted);
#endif
    count = describe(keys, described, count, &wanted);
    const uint32_t *buckets = table->buckets, mask = table->mask;
    for (size_t row = 0; row < count; row++)
        ids[row] = buckets[wanted.tails[row] >> 32 & mask] - 1;
    const struct key_entry *entries = BUFFER_ITEMS(&table->entries, struct key_entry);
    for (size_t row = 0; row < count; row++) {
        uint32_t id = ids[row];
        if (UNLIKELY(id == KEY_ABSENT || entries[id].words[0] != wanted.words[row][0] ||
                     entries[id].words[1] != wanted.words[row][1] ||
                     entries[id].size != (uint32_t)wanted.tails[row]))
            *absent |= ids[row] = key_table_find(table, value_bytes(keys[row]));
    }
    return count;
}
