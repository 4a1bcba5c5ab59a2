/* Values as bytes with no pointers: the form for rows that are sorted or looked up. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/values/value.h"

/* The place that a row came from, for messages. */
struct origin {
    uint32_t file;   /* its number among the run's files, from 1; 0 for a row with no one source */
    uint64_t offset; /* of the record, in the file's decoded bytes */
};

/*
 * Two bytes hold the type, and above it the dialect, the scale or the truth. Bytes follow their
 * size: one byte, or LONG_SIZE and four more. This form lasts only as long as a run or the cache.
 */
enum { TYPE_BITS = 4, LONG_SIZE = 255, ENCODED_OVERHEAD = 14 };

static inline uint16_t encoded_head(enum value_type type, unsigned detail)
{
    return (uint16_t)(type | detail << TYPE_BITS);
}

static inline size_t value_encoded_bound(struct value value)
{
    return ENCODED_OVERHEAD + (value_has_bytes(value) ? (size_t)value.size : 0);
}

ALWAYS_INLINE char *bytes_encode(char *to, uint16_t head, const char *data, uint32_t size)
{
    store_u32(to, head | MIN(size, LONG_SIZE) << 16);
    to = LIKELY(size < LONG_SIZE) ? to + 3 : store_u32(to + 3, size);
    return copy_with_slack(to, data, size);
}

ALWAYS_INLINE char *word_encode(char *to, uint16_t head, int64_t word)
{
    memcpy(to, &head, sizeof head);
    return store_u64(to + 2, (uint64_t)word);
}

static inline char *value_encode(char *to, struct value value)
{
    if (value_has_bytes(value))
        return bytes_encode(to, encoded_head(value.type, value.dialect), value.data, value.size);
    if (value.type <= VALUE_BOOL)
        return store_u32(to, encoded_head(value.type, value.type && value.units)) - 2;
    to = word_encode(to, encoded_head(value.type, value.type == VALUE_DECIMAL ? value.scale : 0),
                     value.units);
    return value.type == VALUE_TIME ? store_u32(to, value.nanos) : to;
}

static inline void value_append(struct buffer *out, struct value value)
{
    char *room = buffer_reserve(out, value_encoded_bound(value));
    if (room)
        buffer_commit(out, value_encode(room, value));
}

/* The value borrows the encoded bytes. */
static inline struct value value_decode(const char **from)
{
    const char *at = *from;
    uint32_t start = load_u32(at), type = start & ((1 << TYPE_BITS) - 1);
    uint32_t detail = (uint16_t)start >> TYPE_BITS, size = (uint8_t)(start >> 16);
    if (type >= VALUE_TEXT) {
        at += 3;
        if (UNLIKELY(size == LONG_SIZE)) {
            size = load_u32(at);
            at += 4;
        }
        *from = at + size;
        return value_of_bytes(type, (struct text){at, size}, detail);
    }
    if (type <= VALUE_BOOL) {
        *from = at + 2;
        return (struct value){.units = detail, .tag = value_tag(0, type, 0)};
    }
    *from = at + (type == VALUE_TIME ? 14 : 10);
    return (struct value){.units = (int64_t)load_u64(at + 2),
                          .tag =
                              value_tag(type == VALUE_TIME ? load_u32(at + 10) : detail, type, 0)};
}

enum { ORIGIN_BYTES = 12 };

static inline char *origin_put(char *to, struct origin origin)
{
    return store_u64(store_u32(to, origin.file), origin.offset);
}

static inline void origin_append(struct buffer *out, struct origin origin)
{
    char *room = buffer_reserve(out, ORIGIN_BYTES);
    if (room)
        buffer_commit(out, origin_put(room, origin));
}

static inline struct origin origin_decode(const char **from)
{
    *from += ORIGIN_BYTES;
    return (struct origin){load_u32(*from - ORIGIN_BYTES), load_u64(*from - 8)};
}
