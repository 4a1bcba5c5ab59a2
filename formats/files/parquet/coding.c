#include "formats/files/parquet/coding.h"

#include "engine/base/hash.h"
#include "engine/base/simd.h"

#include <math.h>

enum { MOST_ENTRIES = 1 << 15, MOST_DICTIONARY_BYTES = 1 << 20, MOST_BOUND_BYTES = 256 };

struct slot {
    uint64_t key;    /* the value itself if it fits, or else its hash */
    uint32_t offset; /* among the entries */
    uint32_t number; /* its code and one more; 0 in a free slot */
};

ALWAYS_INLINE uint64_t key_of(const char *value, size_t size)
{
    if (size <= 8)
        return load_prefix(value, size);
    return size > 16 ? XXH3_64bits(value, size)
                     : load_u64(value) ^ load_u64(value + size - 8) * 0xc2b2ae3d27d4eb4f;
}

ALWAYS_INLINE bool is_same(const char *a, const char *b, size_t size)
{
    return size > 16 ? !memcmp(a, b, size)
           : size <= 8
               ? load_u32(a) == load_u32(b)
               : load_u64(a) == load_u64(b) && load_u64(a + size - 8) == load_u64(b + size - 8);
}

ALWAYS_INLINE bool code_all(struct coding *self, const char *value, size_t count, size_t width,
                            uint32_t most, unsigned bits)
{
    struct slot *slots = BUFFER_ITEMS(&self->slots, struct slot);
    uint16_t *codes = BUFFER_ITEMS(&self->codes, uint16_t);
    char *entries = self->entries.data;
    for (size_t i = 0, size, probes = 0; i < count; i++, value += size) {
        size = plain_size(value, width);
        uint64_t key = key_of(value, size);
        size_t place = (key ^ key >> 32) * 0x9e3779b97f4a7c15 >> (64 - bits);
        while (slots[place].number &&
               UNLIKELY(slots[place].key != key ||
                        (width - 1 >= 8 && !is_same(entries + slots[place].offset, value, size)))) {
            place = (place + 1) & ((1U << bits) - 1);
            if (UNLIKELY(++probes > 8 * count))
                return false;
        }
        if (UNLIKELY(!slots[place].number)) {
            if (self->count == most || self->entries.size + size > MOST_DICTIONARY_BYTES)
                return false;
            slots[place] = (struct slot){key, (uint32_t)self->entries.size, ++self->count};
            buffer_commit(&self->entries,
                          copy_with_slack(entries + self->entries.size, value, size));
        }
        codes[i] = (uint16_t)(slots[place].number - 1);
    }
    return true;
}

bool coding_find(struct coding *self, const struct node *leaf, struct text values, size_t count)
{
    uint32_t most = (uint32_t)MIN(count / 4, MOST_ENTRIES);
    if (!most || leaf->physical == PHYSICAL_BOOLEAN)
        return false;
    unsigned bits = 33 - (unsigned)__builtin_clz((most - 1) | 1);
    self->slots.size = self->entries.size = self->count = 0;
    buffer_fill(&self->slots, 0, sizeof(struct slot) << bits);
    if (self->slots.failed || !buffer_reserve(&self->codes, (count + 8) * sizeof(uint16_t)) ||
        !buffer_reserve(&self->entries, 2 * MIN(values.size, MOST_DICTIONARY_BYTES)))
        return false;
    size_t width = leaf_width(leaf);
    return width == 8 ? code_all(self, values.data, count, 8, most, bits)
           : width    ? code_all(self, values.data, count, width, most, bits)
                      : code_all(self, values.data, count, 0, most, bits);
}

void coding_free(struct coding *self)
{
    buffer_free(&self->slots);
    buffer_free(&self->entries);
    buffer_free(&self->codes);
}

/* Orders as the value does, or as its first bytes do. */
ALWAYS_INLINE uint64_t rank_of(const struct node *leaf, enum physical physical, struct text value)
{
    const uint64_t top = (uint64_t)1 << 63;
    uint64_t word = load_prefix(value.data, value.size);
    if (physical >= PHYSICAL_BYTES)
        return __builtin_bswap64(word) ^ (leaf->type.logical == LOGICAL_DECIMAL ? top : 0);
    word <<= 64 - 8 * value.size;
    if (physical == PHYSICAL_FLOAT || physical == PHYSICAL_DOUBLE)
        return word & top ? ~word : word | top;
    return leaf->is_unsigned ? word : word ^ top;
}

ALWAYS_INLINE void find_bounds(const struct node *leaf, enum physical physical, size_t width,
                               struct text values, struct text bounds[2])
{
    uint64_t low = UINT64_MAX, high = 0;
    for (const char *at = values.data, *end = at + values.size; at < end;
         at += plain_size(at, width)) {
        struct text value =
            width ? (struct text){at, width} : (struct text){at + sizeof(uint32_t), load_u32(at)};
        uint64_t rank = rank_of(leaf, physical, value);
        if (UNLIKELY(rank <= low) &&
            (rank < low || at == values.data ||
             (physical >= PHYSICAL_BYTES && text_compare(value, bounds[0]) < 0))) {
            low = rank;
            bounds[0] = value;
        }
        if (UNLIKELY(rank >= high) &&
            (rank > high || at == values.data ||
             (physical >= PHYSICAL_BYTES && text_compare(value, bounds[1]) > 0))) {
            high = rank;
            bounds[1] = value;
        }
    }
}

/* A zero stands for both zeros. NaN orders past the infinities, and spoils the bounds. */
static bool mend_reals(struct text bounds[2])
{
    static const char zeros[] = "\0\0\0\0\0\0\0\0\x80";
    for (size_t i = 0; i < 2; i++) {
        union scalar bits = {.number = (int64_t)load_prefix(bounds[i].data, bounds[i].size)};
        double real = bounds[i].size == sizeof(float) ? bits.narrow : bits.real;
        if (isnan(real))
            return false;
        bounds[i].data = real ? bounds[i].data
                         : i  ? zeros
                              : zeros + sizeof zeros - 1 - bounds[i].size;
    }
    return true;
}

bool plain_find_bounds(const struct node *leaf, struct text values, struct text *least,
                       struct text *greatest)
{
    struct text bounds[2] = {0};
    enum physical physical = leaf->physical;
    if (!values.size || physical == PHYSICAL_INT96 || leaf->type.logical == LOGICAL_DURATION ||
        (physical == PHYSICAL_BYTES && leaf->type.logical == LOGICAL_DECIMAL))
        return false;
    if (physical == PHYSICAL_INT64)
        find_bounds(leaf, PHYSICAL_INT64, 8, values, bounds);
    else if (physical == PHYSICAL_BYTES)
        find_bounds(leaf, PHYSICAL_BYTES, 0, values, bounds);
    else
        find_bounds(leaf, physical, leaf_width(leaf), values, bounds);
    bool is_sound =
        (physical != PHYSICAL_FLOAT && physical != PHYSICAL_DOUBLE) || mend_reals(bounds);
    *least = bounds[0];
    *greatest = bounds[1];
    return is_sound && MAX(least->size, greatest->size) <= MOST_BOUND_BYTES;
}
