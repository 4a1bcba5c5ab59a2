/*
 * The digests of a stage's rows. Fingerprints and write tokens hold them, so the same rows must
 * give the same digests in every version of the program, however they fall into blocks.
 *
 * Each value counts in the form that version 1 of rows_file.h stored:
 *
 *   missing   0
 *   text      0x80 + its dialect, its size (varint), its bytes
 *   bytes     of other types: the stored type, the size (varint), the dialect (1), the bytes
 *   others    the stored type, the scale or nanoseconds (varint), the word (8)
 *
 * What that form lacks is a detail: the characters of a marker, which counts as missing, and the
 * higher bits of a dialect.
 */
#pragma once

#include "engine/cache/key.h"
#include "engine/vectors/vector.h"

enum { ROWS_TEXT_TAG = 0x80 };

/* Starts zeroed. */
struct rows_digest {
    struct column_digest *columns;
    uint32_t width;
    uint64_t rows;
    uint128 details;
};

/* Does the work that any thread may do ahead: appends what rows_digest_add() takes. */
void rows_digest_prepare(const struct columns *columns, struct buffer *out);

int rows_digest_begin(struct rows_digest *digest, uint32_t width, struct error *err);
void rows_digest_add(struct rows_digest *digest, struct text prepared, uint32_t rows);
/* Covers the names and the values, but not the details. */
struct cache_key rows_digest_of_values(const struct rows_digest *digest, const char *const *names);
/* Makes that cover the details too. With none, it stays as it is. */
struct cache_key rows_digest_with_details(const struct rows_digest *digest, struct cache_key key);
/* The low bits of the dialects of a column's values, or'ed together. */
uint8_t rows_digest_dialect(const struct rows_digest *digest, uint32_t column);
void rows_digest_free(struct rows_digest *digest);
