/*
 * The one indexer, written over bit masks. Each instruction set's file defines SIMD_FUNCTION,
 * struct chunk, chunk_load(), chunk_equal(), chunk_note() and chunk_has_high_bit(), and then
 * includes this.
 *
 * It takes a strip of chunks at a time, in three steps: bytes become masks, the masks lose what is
 * in quotes, and the rest become offsets. The compiler vectorizes the second across chunks.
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

enum { STRIP_CHUNKS = 128, FIRST = 8 };

/*
 * A word for each chunk, with a bit for each byte of that kind. A strip's words start at FIRST,
 * which keeps them aligned, and follow the last word of the strip before.
 */
struct strip {
    _Alignas(64) uint64_t quotes[FIRST + STRIP_CHUNKS];
    uint64_t ends[FIRST + STRIP_CHUNKS], lines[FIRST + STRIP_CHUNKS], breaks[FIRST + STRIP_CHUNKS];
    uint64_t inside[FIRST + STRIP_CHUNKS]; /* a field's opening quote and its text */
    uint64_t irregular[FIRST + STRIP_CHUNKS];
    /* Of all strips so far. */
    uint64_t any_quotes, doubled, quoted_lines;
};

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

/* The bytes that follow those of a mask. */
SIMD_FUNCTION uint64_t following(uint64_t own, uint64_t before)
{
    return own << 1 | before >> 63;
}

SIMD_FUNCTION uint64_t prefix_xor(uint64_t bits)
{
    bits ^= bits << 1;
    bits ^= bits << 2;
    bits ^= bits << 4;
    bits ^= bits << 8;
    bits ^= bits << 16;
    return bits ^ bits << 32;
}

/* Takes what is in quotes out of the masks. Returns whether any byte is irregular. */
SIMD_FUNCTION bool apply_quotes(struct strip *strip, struct variant variant, size_t end)
{
    uint64_t *inside = strip->inside, sum = inside[FIRST - 1];
    _Alignas(64) uint64_t sums[FIRST + STRIP_CHUNKS]; /* the top bit: a chunk starts in quotes */
    for (size_t i = FIRST; i < end; i++)
        inside[i] = prefix_xor(strip->quotes[i]);
#pragma GCC unroll 8
    for (size_t i = FIRST; i < end; sum ^= inside[i++])
        sums[i] = sum;
    uint64_t doubled = 0, quoted_lines = 0, any = 0;
    for (size_t i = FIRST; i < end; i++) {
        inside[i] ^= -(sums[i] >> 63);
        quoted_lines |= strip->lines[i] & inside[i];
        strip->ends[i] = (strip->ends[i] | strip->lines[i]) & ~inside[i];
        strip->lines[i] &= ~inside[i];
        if (variant.has_other_breaks)
            strip->breaks[i] &= ~inside[i];
    }
    for (size_t i = FIRST; i < end; i++) {
        uint64_t quotes = strip->quotes[i], opening = quotes & inside[i], ends = strip->ends[i];
        uint64_t after_closing =
            following(quotes & ~inside[i], strip->quotes[i - 1] & ~inside[i - 1]);
        uint64_t breaks = variant.has_other_breaks ? strip->breaks[i] : 0;
        doubled |= opening & after_closing;
        any |= strip->irregular[i] =
            (after_closing & ~(ends | quotes | breaks)) |
            (opening & ~(following(ends, strip->ends[i - 1]) | after_closing));
    }
    strip->doubled |= doubled;
    strip->quoted_lines |= quoted_lines;
    return any;
}

/* Returns whether any byte is irregular, and only then sets `irregular`. Readies the next strip. */
SIMD_FUNCTION bool check_strip(struct strip *strip, struct variant variant, size_t end)
{
    uint64_t quotes = (strip->quotes[FIRST - 1] | strip->inside[FIRST - 1]) >> 63, any = 0;
    for (size_t i = FIRST; i < end; i++)
        quotes |= strip->quotes[i];
    strip->any_quotes |= quotes;
    strip->inside[end - 1] = 0;
    if (quotes)
        any = apply_quotes(strip, variant, end);
    else
        for (size_t i = FIRST; i < end; i++)
            strip->ends[i] |= strip->lines[i];
    for (size_t i = FIRST; variant.has_other_breaks && i < end; i++) {
        uint64_t strays =
            variant.line_end == '\r'
                ? strip->breaks[i]
                : following(strip->breaks[i], strip->breaks[i - 1]) & ~strip->lines[i];
        any |= strip->irregular[i] = (quotes ? strip->irregular[i] : 0) | strays;
    }
    strip->quotes[FIRST - 1] = strip->quotes[end - 1];
    strip->ends[FIRST - 1] = strip->ends[end - 1];
    strip->inside[FIRST - 1] = strip->inside[end - 1];
    strip->breaks[FIRST - 1] = variant.has_other_breaks ? strip->breaks[end - 1] : 0;
    return any;
}

static uint32_t first_irregular(const struct strip *strip, uint32_t most)
{
    uint32_t i = FIRST;
    while (!strip->irregular[i])
        i++;
    return MIN((i - FIRST) * 64 + (uint32_t)__builtin_ctzll(strip->irregular[i]), most);
}

/* Sets has_high_bytes also for a CR, where the variant does not look for those. */
SIMD_FUNCTION void index_with(struct variant variant, struct text block, char separator,
                              struct index *index)
{
    /* No UTF-8 text has the byte 0xff. */
    const char quote = index->ignores_quotes ? '\xff' : '"';
    struct strip strip = {.ends[FIRST - 1] = UINT64_MAX};
    uint32_t *to = index->ends, regular = (uint32_t)block.size, lines = 0;
    struct chunk seen = {0};
    char tail[64] = {0};
    for (uint32_t at = 0; at < regular;) {
        /* The last bytes are a strip of their own. */
        size_t end = FIRST + MIN((regular - at) / 64, STRIP_CHUNKS);
        const char *from =
            end > FIRST ? block.data + at : memcpy(tail, block.data + at, regular - at);
        end += end == FIRST;
#pragma GCC unroll 2
        for (size_t i = FIRST; i < end; i++, from += 64) {
            struct chunk chunk = chunk_load(from);
            seen = chunk_note(seen, chunk, !variant.has_other_breaks);
            strip.quotes[i] = chunk_equal(chunk, quote);
            strip.ends[i] = chunk_equal(chunk, separator);
            strip.lines[i] = chunk_equal(chunk, variant.line_end);
            if (variant.has_other_breaks)
                strip.breaks[i] = chunk_equal(chunk, variant.line_end == '\n' ? '\r' : '\n');
        }
        if (UNLIKELY(check_strip(&strip, variant, end)))
            regular = at + first_irregular(&strip, regular - at);
        if (UNLIKELY(regular - at < (end - FIRST) * 64)) {
            end = FIRST + (regular - at) / 64;
            strip.ends[end] &= ((uint64_t)1 << regular % 64) - 1;
            strip.lines[end] &= strip.ends[end];
            end++;
        }
#pragma GCC unroll 2
        for (size_t i = FIRST; i < end; i++, at += 64) {
            uint64_t ends = strip.ends[i];
            lines += (uint32_t)__builtin_popcountll(strip.lines[i]);
            variant.write_offsets(to, ends, at);
            to += __builtin_popcountll(ends);
        }
    }
    index->count = (uint32_t)(to - index->ends);
    index->lines = lines;
    index->regular = regular;
    index->has_high_bytes = chunk_has_high_bit(seen);
    index->has_quotes = strip.any_quotes != 0;
    index->has_quoted_line_ends = strip.quoted_lines != 0;
    index->has_doubled_quotes = strip.doubled != 0;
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
