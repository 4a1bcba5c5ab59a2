/* The numbers of the types in stored formats. They never change, whatever `enum value_type` does.
 */
#pragma once

#include "engine/values/value.h"

enum stored_type {
    STORED_MISSING = 0,
    STORED_BOOL = 1,
    STORED_DECIMAL = 2,
    STORED_DOUBLE = 3,
    STORED_DATE = 4,
    STORED_TIME = 5,
    STORED_TEXT = 6,
    STORED_STRING = 7,
    STORED_WIDE = 8,
    STORED_NESTED = 9,
    STORED_BYTES = 10,
    STORED_FAILED = 11,
    STORED_TYPE_COUNT,
};

static const uint8_t TYPE_OF_STORED[STORED_TYPE_COUNT] = {
    [STORED_MISSING] = VALUE_MISSING, [STORED_BOOL] = VALUE_BOOL,
    [STORED_DECIMAL] = VALUE_DECIMAL, [STORED_DOUBLE] = VALUE_DOUBLE,
    [STORED_DATE] = VALUE_DATE,       [STORED_TIME] = VALUE_TIME,
    [STORED_TEXT] = VALUE_TEXT,       [STORED_STRING] = VALUE_STRING,
    [STORED_WIDE] = VALUE_WIDE,       [STORED_NESTED] = VALUE_NESTED,
    [STORED_BYTES] = VALUE_BYTES,     [STORED_FAILED] = VALUE_FAILED};

/* STORED_TYPE_COUNT for a type that is never stored. */
static inline enum stored_type stored_type_of(enum value_type type)
{
    enum stored_type stored = STORED_MISSING;
    while (stored < STORED_TYPE_COUNT && TYPE_OF_STORED[stored] != type)
        stored++;
    return stored;
}

/*
 * Takes the bytes or the word of a value that is not missing, given the rest as it was stored.
 * `size` may also be a scale or nanoseconds. False if there can be no such value.
 */
static inline bool stored_value_take(struct text *from, unsigned stored, uint64_t dialect,
                                     uint64_t size, struct value *out)
{
    uint64_t most = stored >= STORED_TEXT      ? UINT32_MAX
                    : stored == STORED_DECIMAL ? DECIMAL_MAX_SCALE
                    : stored == STORED_TIME    ? 999999999
                                               : 0;
    if (stored >= STORED_TYPE_COUNT || dialect > UINT16_MAX || size > most)
        return false;
    out->tag = value_tag((uint32_t)size, TYPE_OF_STORED[stored], (unsigned)dialect);
    if (!(out->data = text_take(from, stored >= STORED_TEXT ? size : sizeof out->units)))
        return false;
    if (stored < STORED_TEXT)
        out->units = (int64_t)load_u64(out->data);
    return stored != STORED_BOOL || (uint64_t)out->units <= 1;
}
