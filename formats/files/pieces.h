/*
 * For sinks that lay out rows. Each column is made into pieces a vector at a time, and one loop
 * then joins them row by row. When memory runs out, these functions set arena->failed.
 */
#pragma once

#include "engine/base/buffer.h"
#include "engine/vectors/vector.h"

/* Some bytes for each row, each followed by slack. */
struct piece {
    const char **texts;
    uint32_t *sizes;
};

enum { SLOT_BYTES = 16 };

static inline void piece_set(struct piece piece, size_t row, struct text text)
{
    piece.texts[row] = text.data;
    piece.sizes[row] = (uint32_t)text.size;
}

/* With no row set. Its `texts` are NULL if memory runs out, as for all that follow. */
struct piece piece_new(uint32_t rows, struct arena *arena);
/* The same, with SLOT_BYTES of room for each row at `*slots`. */
struct piece piece_with_slots(uint32_t rows, char **slots, struct arena *arena);
/*
 * Fixed text between two values. A row lacks its first byte if it is flagged in `before`, and its
 * last `optional` bytes if it is flagged in `after`. Either may be NULL.
 */
struct piece piece_between(struct text text, const uint8_t *before, const uint8_t *after,
                           uint32_t optional, uint32_t rows, struct arena *arena);
/* How each row prints. The arrays may be the vector's own, and so must not be changed. */
struct piece piece_printed(const struct vector *vector, uint32_t rows, struct arena *arena);
/* A piece with arrays of its own. */
struct piece piece_copy(struct piece piece, uint32_t rows, struct arena *arena);

/* Control characters and these bytes need escapes. Repeat one to fill the array. */
struct special_bytes {
    uint8_t bytes[5];
};
bool piece_has_special(struct piece piece, uint32_t first, uint32_t count,
                       const struct special_bytes *special);

/* Adds each row's size in the pieces to sizes[row]. */
void pieces_add_sizes(const struct piece *pieces, size_t count, uint32_t rows, uint64_t *sizes);
/* Appends the rows, unless the arena that holds the pieces has failed. */
int pieces_join(const struct piece *pieces, size_t count, uint32_t rows, const struct arena *arena,
                struct buffer *out, struct error *err);
