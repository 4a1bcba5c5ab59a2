#include "formats/files/avro/snappy.h"

enum {
    FRAGMENT_BYTES = 1 << 16, /* as far as a copy reaches back */
    HASH_BITS = 13,
    HASHED_BYTES = 6,
    STEP_BYTES = 2,
    SHORTEST_COPY = 4,
    LONGEST_COPY = 64,
    LONGEST_SHORT_LITERAL = 60,
    TAG_COPY = 2,
};

static uint32_t hash(uint64_t word)
{
    return (uint32_t)((word << (64 - 8 * HASHED_BYTES)) * 0x9e3779b97f4a7c15 >> (64 - HASH_BITS));
}

/* Writes nothing for no bytes. */
ALWAYS_INLINE char *put_literal(char *to, const char *from, size_t size)
{
    if (LIKELY(size <= LONGEST_SHORT_LITERAL)) {
        *to = (char)((size - 1) << 2);
        memcpy(to + 1, from, SLACK_BYTES);
        return to + size + (size > 0);
    }
    /* This tag says that the size follows, in two bytes. */
    store_u32(to, (LONGEST_SHORT_LITERAL + 1) << 2 | (uint32_t)(size - 1) << 8);
    return mempcpy(to + 3, from, size);
}

ALWAYS_INLINE char *put_copy(char *to, size_t distance, size_t size)
{
    for (size_t part; UNLIKELY(size > LONGEST_COPY); size -= part, to += 3) {
        part = MIN(LONGEST_COPY, size - SHORTEST_COPY);
        store_u32(to, (uint32_t)(TAG_COPY | (part - 1) << 2 | distance << 8));
    }
    store_u32(to, (uint32_t)(TAG_COPY | (size - 1) << 2 | distance << 8));
    return to + 3;
}

ALWAYS_INLINE size_t count_same(const char *at, const char *earlier, const char *end)
{
    size_t same = 0;
    uint64_t difference;
    while (!(difference = load_u64(at + same) ^ load_u64(earlier + same)) && at + same < end)
        same += 8;
    same += (size_t)__builtin_ctzll(difference | (uint64_t)1 << 63) / 8;
    return MIN(same, (size_t)(end - at));
}

ALWAYS_INLINE size_t count_same_before(const char *at, const char *earlier, const char *written)
{
    size_t same = (size_t)__builtin_clzll((load_u64(at - 8) ^ load_u64(earlier - 8)) | 1) / 8;
    return MIN(same, (size_t)(at - written));
}

static char *put_fragment(char *to, const char *begin, const char *end)
{
    uint16_t seen[1 << HASH_BITS] = {0};
    const char *written = begin;
    for (const char *at = begin + 1; at + 8 <= end;) {
        uint64_t word = load_u64(at);
        uint16_t *slot = &seen[hash(word)];
        const char *earlier = begin + *slot;
        *slot = (uint16_t)(at - begin);
        seen[hash(word >> 8)] = (uint16_t)(at + 1 - begin);
        if (load_u32(earlier) != (uint32_t)word) {
            /* Bytes that do not repeat are passed ever faster. */
            at += STEP_BYTES + ((at - written) >> 6);
            continue;
        }
        size_t size = SHORTEST_COPY + count_same(at + SHORTEST_COPY, earlier + SHORTEST_COPY, end);
        /* The step may have passed over the start of the repeat. */
        size_t before = earlier >= begin + 8 ? count_same_before(at, earlier, written) : 0;
        to = put_literal(to, written, (size_t)(at - before - written));
        to = put_copy(to, (size_t)(at - earlier), before + size);
        written = at += size;
    }
    return put_literal(to, written, (size_t)(end - written));
}

char *avro_snappy_put(char *to, struct text plain)
{
    to = varint_put(to, plain.size);
    for (size_t done = 0; done < plain.size; done += FRAGMENT_BYTES)
        to = put_fragment(to, plain.data + done,
                          plain.data + MIN(plain.size, done + FRAGMENT_BYTES));
    return to;
}
