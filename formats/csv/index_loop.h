/*
 * The one indexer, written over bit masks. Each instruction set's file defines SIMD_FUNCTION,
 * struct chunk, chunk_load(), chunk_equal(), chunk_or(), chunk_has_high_bit(), prefix_xor() and
 * lowest_bit(), and then includes this.
 */
#pragma once

#include "formats/csv/index.h"

/* What one chunk's last byte leaves for the next: 1 or 0, but all ones or 0 for `inside`. */
struct carries {
    uint64_t inside, field_start, closing, stray_break;
};

struct indexing {
    struct carries carries;
    uint32_t *to;
    uint64_t lines, doubled;
    char separator, line_end, other_break;
};

SIMD_FUNCTION void put_offsets(struct indexing *state, uint64_t ends, uint32_t base)
{
    uint32_t *to = state->to;
    state->to += __builtin_popcountll(ends);
    /* Eight at a time, needed or not: a branch on each would mispredict. */
    do {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++, ends &= ends - 1) {
            uint32_t offset = base + lowest_bit(ends);
            __asm__("" : "+r"(offset)); /* or the compiler packs them into a vector, slowly */
            to[i] = offset;
        }
        to += 8;
    } while (ends);
}

/* Returns a bit for each irregular byte among those that are `valid`. */
SIMD_FUNCTION uint64_t index_chunk(struct indexing *state, struct chunk chunk, uint32_t base,
                                   uint64_t valid)
{
    struct carries *carries = &state->carries;
    uint64_t quotes = chunk_equal(chunk, '"'), lines = chunk_equal(chunk, state->line_end);
    uint64_t stops = chunk_equal(chunk, state->separator) | lines;
    uint64_t breaks = chunk_equal(chunk, state->other_break);

    uint64_t inside = prefix_xor(quotes) ^ carries->inside; /* with the opening quote */
    uint64_t opening = quotes & inside, closing = quotes & ~inside;
    uint64_t ends = stops & ~inside, stray_breaks = breaks & ~inside;
    uint64_t after_closing = closing << 1 | carries->closing;
    uint64_t irregular = opening & ~(ends << 1 | carries->field_start | after_closing);
    irregular |= after_closing & ~(stops | quotes | breaks);
    if (state->line_end == '\n')
        irregular |= (stray_breaks << 1 | carries->stray_break) & ~lines;
    else
        irregular |= stray_breaks;
    *carries = (struct carries){(uint64_t)((int64_t)inside >> 63), ends >> 63, closing >> 63,
                                stray_breaks >> 63};

    irregular &= valid;
    if (UNLIKELY(irregular))
        valid = (irregular - 1) & ~irregular;
    state->doubled |= opening & after_closing;
    state->lines += (uint64_t)__builtin_popcountll(lines & ends & valid);
    put_offsets(state, ends & valid, base);
    return irregular;
}

SIMD_FUNCTION void index_with(struct text block, char separator, char line_end, struct index *index)
{
    struct indexing state = {.carries.field_start = 1,
                             .to = index->ends,
                             .separator = separator,
                             .line_end = line_end,
                             .other_break = line_end == '\n' ? '\r' : '\n'};
    uint32_t at = 0, whole = (uint32_t)block.size & ~63U;
    uint64_t irregular = 0;
    struct chunk seen = {0};
    for (; at < whole; at += 64) {
        struct chunk chunk = chunk_load(block.data + at);
        seen = chunk_or(seen, chunk);
        if (UNLIKELY(irregular = index_chunk(&state, chunk, at, UINT64_MAX)))
            break;
    }
    if (!irregular && at < block.size) {
        char tail[64] = {0};
        struct chunk chunk = chunk_load(memcpy(tail, block.data + at, block.size - at));
        seen = chunk_or(seen, chunk);
        irregular = index_chunk(&state, chunk, at, ((uint64_t)1 << (block.size - at)) - 1);
    }
    index->count = (uint32_t)(state.to - index->ends);
    index->lines = (uint32_t)state.lines;
    index->regular = irregular ? at + lowest_bit(irregular) : (uint32_t)block.size;
    index->has_high_bytes = chunk_has_high_bit(seen);
    index->has_doubled_quotes = state.doubled != 0;
}

SIMD_FUNCTION void index_block(struct text block, char separator, char line_end,
                               struct index *index)
{
    if (line_end == '\n')
        index_with(block, separator, '\n', index);
    else
        index_with(block, separator, '\r', index);
}
