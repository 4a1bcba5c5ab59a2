/*
 * Reading a position: varints, and bytes after their size. It is stored state, so a change to any
 * part's layout needs a new version.
 */
#pragma once

#include "engine/base/buffer.h"

enum { POSITION_VERSION = 1 };

struct position_reader {
    struct text rest;
    bool is_damaged;
};

static inline uint64_t position_take_number(struct position_reader *reader)
{
    uint64_t number;
    reader->is_damaged |= !text_take_varint(&reader->rest, &number);
    return reader->is_damaged ? 0 : number;
}

static inline struct text position_take_bytes(struct position_reader *reader)
{
    uint64_t size = position_take_number(reader);
    reader->is_damaged |= size > reader->rest.size;
    return size && !reader->is_damaged ? (struct text){text_take(&reader->rest, size), size}
                                       : text_of("");
}

static inline int position_check(const struct position_reader *reader, struct error *err)
{
    return reader->is_damaged ? error_set(err, EIO,
                                          "what new has remembered is damaged; `rerun` starts from "
                                          "nothing")
                              : 0;
}
