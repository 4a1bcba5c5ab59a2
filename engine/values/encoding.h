/* Values as bytes with no pointers: the one form for sorting, spilling and spooling. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/values/value.h"

/* The place that a row came from, for messages. */
struct origin {
    uint32_t file;   /* its number among the run's files, from 1; 0 for a row with no one source */
    uint64_t offset; /* of the record, in the file's decoded bytes */
};

/* A first byte from TEXT_TAG up is untyped text and its dialect; any other is the type. */
enum { TEXT_TAG = 0x80, ENCODED_OVERHEAD = 2 + 2 * VARINT_MAX_BYTES };

static inline size_t value_encoded_bound(struct value value)
{
    return ENCODED_OVERHEAD + (value_has_bytes(value) ? (size_t)value.size : 0);
}

static inline char *value_encode(char *to, struct value value)
{
    if (LIKELY(value.type == VALUE_TEXT)) {
        *to++ = (char)(TEXT_TAG | value.dialect);
        return copy_with_slack(varint_put(to, value.size), value.data, value.size);
    }
    *to++ = (char)value.type;
    if (value.type == VALUE_MISSING)
        return to;
    to = varint_put(to, value.size);
    if (!value_has_bytes(value))
        return store_u64(to, (uint64_t)value.units);
    *to++ = (char)value.dialect;
    return copy_with_slack(to, value.data, value.size);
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
    unsigned tag = (unsigned char)*(*from)++;
    if (tag == VALUE_MISSING)
        return value_missing();
    uint32_t size = (uint32_t)varint_take(from);
    if (tag < VALUE_TEXT) {
        *from += 8;
        return (struct value){.units = (int64_t)load_u64(*from - 8),
                              .tag = value_tag(size, tag, 0)};
    }
    unsigned dialect = tag & TEXT_TAG ? tag - TEXT_TAG : (unsigned char)*(*from)++;
    *from += size;
    return value_of_bytes(tag & TEXT_TAG ? VALUE_TEXT : tag, (struct text){*from - size, size},
                          dialect);
}

static inline void origin_append(struct buffer *out, struct origin origin)
{
    buffer_append_varint(out, origin.file);
    buffer_append_varint(out, origin.offset);
}

static inline struct origin origin_decode(const char **from)
{
    uint32_t file = (uint32_t)varint_take(from);
    return (struct origin){file, varint_take(from)};
}
