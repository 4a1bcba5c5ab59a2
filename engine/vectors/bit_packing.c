#include "engine/vectors/bit_packing.h"

#include "engine/vectors/vector.h"

enum { LANES = 4 };
typedef uint64_t lanes __attribute__((vector_size(LANES * sizeof(uint64_t))));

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
    return find_range(values, flags ? flags : NO_FLAGS, count);
}

static size_t packed_bytes(size_t count, unsigned bits)
{
    return ((count + LANES - 1) / LANES * bits + 63) / 64 * sizeof(lanes);
}

KERNEL void pack(char *to, const int64_t *restrict values, const uint8_t *restrict flags,
                 size_t count, uint64_t base, unsigned bits)
{
    uint64_t distances[BATCH_ROWS + LANES];
    for (size_t i = 0; i < count; i++)
        distances[i] = ((uint64_t)values[i] - base) & -(uint64_t)(flags[i] == 0);
    memset(distances + count, 0, sizeof(lanes));
    lanes word = {0}, next;
    unsigned filled = 0;
    for (size_t i = 0; i < count; i += LANES) {
        memcpy(&next, distances + i, sizeof next);
        word |= next << filled;
        if (filled + bits >= 64) {
            to = mempcpy(to, &word, sizeof word);
            word = next >> 1 >> (63 - filled);
        }
        filled = (filled + bits) % 64;
    }
    if (filled)
        memcpy(to, &word, sizeof word);
}

void bits_pack(struct buffer *out, const int64_t *values, const uint8_t *flags, uint32_t count,
               struct int_range range)
{
    if (range.least > range.greatest)
        range = (struct int_range){0};
    uint64_t base = (uint64_t)range.least, span = (uint64_t)range.greatest - base;
    unsigned bits = span ? 64 - (unsigned)__builtin_clzll(span) : 0;
    char *to = buffer_reserve(out, 1 + VARINT_MAX_BYTES + packed_bytes(count, bits));
    if (!to)
        return;
    *to++ = (char)bits;
    to = varint_put(to, base << 1 ^ -(base >> 63));
    if (bits)
        pack(to, values, flags ? flags : NO_FLAGS, count, base, bits);
    buffer_commit(out, to + packed_bytes(count, bits));
}

KERNEL void unpack(const char *restrict from, size_t count, uint64_t base, unsigned bits,
                   int64_t *restrict out)
{
    const uint64_t mask = bits ? UINT64_MAX >> (64 - bits) : 0;
    for (size_t i = 0, bit = 0; i < count; i += LANES, bit += bits) {
        lanes word = {0}, rest;
        if (bits)
            memcpy(&word, from + bit / 64 * sizeof word, sizeof word);
        word >>= bit % 64;
        if (bit % 64 + bits > 64) {
            memcpy(&rest, from + (bit / 64 + 1) * sizeof rest, sizeof rest);
            word |= rest << (64 - bit % 64);
        }
        word = (word & mask) + base;
        if (LIKELY(i + LANES <= count))
            memcpy(out + i, &word, sizeof word);
        else
            for (size_t lane = 0; i + lane < count; lane++)
                out[i + lane] = (int64_t)word[lane];
    }
}

KERNEL void clear_flagged(int64_t *restrict values, const uint8_t *restrict flags, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] &= -(int64_t)(flags[i] == 0);
}

bool bits_unpack(struct text *from, const uint8_t *flags, uint32_t count, int64_t *out)
{
    const char *head = text_take(from, 1);
    uint64_t zigzag;
    if (!head || (uint8_t)*head > 64 || !text_take_varint(from, &zigzag))
        return false;
    const char *words = text_take(from, packed_bytes(count, (uint8_t)*head));
    if (!words)
        return false;
    unpack(words, count, zigzag >> 1 ^ -(zigzag & 1), (uint8_t)*head, out);
    if (flags)
        clear_flagged(out, flags, count);
    return true;
}
