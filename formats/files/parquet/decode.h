/* The values of one page, in any encoding, as they are stored: no logical type is applied. */
#pragma once

#include "formats/files/parquet/delta.h"
#include "formats/files/parquet/runs.h"
#include "formats/files/parquet/schema.h"

/* A value is a word: an integer, the bits of a float, or the address of bytes that have a size. */
struct stored_values {
    union {
        int64_t *words;
        const char **texts;
    };
    uint32_t *sizes; /* only for a leaf that has bytes */
};

static inline struct stored_values stored_from(struct stored_values values, size_t first)
{
    return (struct stored_values){{values.words + first},
                                  values.sizes ? values.sizes + first : NULL};
}

/* Starts zeroed, and may be begun again. */
struct value_decoder {
    const struct node *leaf;
    enum encoding encoding;
    struct text rest;
    size_t taken;
    struct runs runs;
    struct delta numbers, prefixes;
    struct buffer previous; /* the value that the next one shares its start with */
};

static inline bool encoding_has_codes(enum encoding encoding)
{
    return encoding == ENCODING_DICTIONARY || encoding == ENCODING_PLAIN_DICTIONARY;
}

/* Whether the leaf's values can be read in that encoding. */
bool encoding_suits(enum encoding encoding, const struct node *leaf);
/* The bytes are followed by slack. What is wrong with them shows when values are taken. */
void decoder_begin(struct value_decoder *decoder, const struct node *leaf, enum encoding encoding,
                   struct text bytes);
/* Gives codes for a dictionary's page. Bytes lie in the page or the arena. False on any failure. */
bool decoder_take(struct value_decoder *decoder, size_t count, struct stored_values out,
                  struct arena *arena);
