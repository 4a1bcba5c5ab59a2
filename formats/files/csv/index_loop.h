/*
 * The one indexer, written over bit masks. Each instruction set's file defines SIMD_FUNCTION,
 * struct chunk, chunk_load(), chunk_equal(), chunk_note() and chunk_has_high_bit(), and
 * HAS_CARRYLESS_MULTIPLY if it has that, and then includes this.
 */
#pragma once

#include "formats/files/csv/index.h"

/* Writes base plus the place of each bit. It may write up to 16 entries too many. */
typedef void offset_writer(uint32_t *to, uint64_t bits, uint32_t base);

/* Constant in each copy of the loop. */
struct variant {
    char line_end;
    bool has_other_breaks; /* CR where lines end with LF, or the other way round */
    offset_writer *write_offsets;
};

struct indexing {
    /* What a chunk's last byte leaves for the next: 1 or 0, but all ones or 0 for `inside`. */
    uint64_t inside, field_start, closing, stray_break;
    uint32_t *to;
    uint64_t lines, quotes, doubled, quoted_lines;
    char quote;
};

SIMD_FUNCTION uint64_t prefix_xor(uint64_t bits)
{
#ifdef HAS_CARRYLESS_MULTIPLY
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)bits), _mm_set1_epi8(-1), 0);
    return (uint64_t)_mm_cvtsi128_si64(product);
#else
    for (int shift = 1; shift < 64; shift *= 2)
        bits ^= bits << shift;
    return bits;
#endif
}

SIMD_FUNCTION void write_offsets_in_turn(uint32_t *to, uint64_t bits, uint32_t base)
{
    /* Eight at a time, needed or not: a branch on each would mispredict. */
    do {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++, bits &= bits - 1) {
            uint32_t offset = base + (uint32_t)__builtin_ctzll(bits | (uint64_t)1 << 63);
            __asm__("" : "+r"(offset)); /* or the compiler packs them into a vector, slowly */
            to[i] = offset;
        }
        to += 8;
    } while (bits);
}

/* Returns a bit for each irregular byte among those that are `valid`. */
SIMD_FUNCTION uint64_t index_chunk(struct indexing *state, struct variant variant, char separator,
                                   struct chunk chunk, uint32_t base, uint64_t valid)
{
    uint64_t quotes = chunk_equal(chunk, state->quote),
             lines = chunk_equal(chunk, variant.line_end);
    uint64_t ends = chunk_equal(chunk, separator) | lines, irregular = 0;
    uint64_t breaks =
        variant.has_other_breaks ? chunk_equal(chunk, variant.line_end == '\n' ? '\r' : '\n') : 0;
    if (quotes | state->inside | state->closing) {
        uint64_t inside = prefix_xor(quotes) ^ state->inside; /* with the opening quote */
        uint64_t opening = quotes & inside, closing = quotes & ~inside;
        uint64_t after_closing = closing << 1 | state->closing;
        irregular = after_closing & ~(ends | quotes | breaks);
        ends &= ~inside;
        state->quoted_lines |= lines & inside;
        lines &= ~inside;
        breaks &= ~inside;
        irregular |= opening & ~(ends << 1 | state->field_start | after_closing);
        state->quotes |= quotes;
        state->doubled |= opening & after_closing;
        state->inside = (uint64_t)((int64_t)inside >> 63);
        state->closing = closing >> 63;
    }
    state->field_start = ends >> 63;
    if (variant.has_other_breaks) {
        irregular |=
            variant.line_end == '\n' ? (breaks << 1 | state->stray_break) & ~lines : breaks;
        state->stray_break = breaks >> 63;
    }
    irregular &= valid;
    if (UNLIKELY(irregular))
        valid = (irregular - 1) & ~irregular;
    state->lines += (uint64_t)__builtin_popcountll(lines & valid);
    variant.write_offsets(state->to, ends & valid, base);
    state->to += __builtin_popcountll(ends & valid);
    return irregular;
}

/* Sets has_high_bytes also for a CR, where the variant does not look for those. */
SIMD_FUNCTION void index_with(struct variant variant, struct text block, char separator,
                              struct index *index)
{
    /* No UTF-8 text has the byte 0xff. */
    struct indexing state = {
        .field_start = 1, .to = index->ends, .quote = index->ignores_quotes ? '\xff' : '"'};
    uint32_t at = 0, whole = (uint32_t)block.size & ~63U;
    uint64_t irregular = 0;
    struct chunk seen = {0};
    for (; at < whole; at += 64) {
        struct chunk chunk = chunk_load(block.data + at);
        seen = chunk_note(seen, chunk, !variant.has_other_breaks);
        if (UNLIKELY(irregular = index_chunk(&state, variant, separator, chunk, at, UINT64_MAX)))
            break;
    }
    if (!irregular && at < block.size) {
        char tail[64] = {0};
        struct chunk chunk = chunk_load(memcpy(tail, block.data + at, block.size - at));
        seen = chunk_note(seen, chunk, !variant.has_other_breaks);
        irregular = index_chunk(&state, variant, separator, chunk, at,
                                ((uint64_t)1 << (block.size - at)) - 1);
    }
    index->count = (uint32_t)(state.to - index->ends);
    index->lines = (uint32_t)state.lines;
    index->regular = irregular ? at + (uint32_t)__builtin_ctzll(irregular) : (uint32_t)block.size;
    index->has_high_bytes = chunk_has_high_bit(seen);
    index->has_quotes = state.quotes != 0;
    index->has_quoted_line_ends = state.quoted_lines != 0;
    index->has_doubled_quotes = state.doubled != 0;
}

SIMD_FUNCTION void index_block(offset_writer *write_offsets, struct text block, char separator,
                               char line_end, struct index *index)
{
    if (line_end == '\r') {
        index_with((struct variant){'\r', true, write_offsets}, block, separator, index);
        return;
    }
    if (!index->has_seen_return) {
        index_with((struct variant){'\n', false, write_offsets}, block, separator, index);
        index->has_seen_return =
            index->has_high_bytes && memchr(block.data, '\r', MIN(block.size, index->regular + 1));
    }
    if (index->has_seen_return)
        index_with((struct variant){'\n', true, write_offsets}, block, separator, index);
}
