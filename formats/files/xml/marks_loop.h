/* The marker, for a file that has defined SIMD_FUNCTION, `lane` and lane_bits(). */
#pragma once

#include "formats/files/xml/escape.h"

enum { MARKS_CHUNK_BYTES = 64 };

SIMD_FUNCTION lane lane_load(const char *from)
{
    lane bytes;
    memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

SIMD_FUNCTION lane lane_is(const char *from, char byte)
{
    return lane_load(from) == (signed char)byte;
}

/* The ampersands that start none of the references that make up nearly all in a dump. */
SIMD_FUNCTION lane unusual_references(const char *at)
{
    lane angle =
        (lane_is(at + 1, 'l') | lane_is(at + 1, 'g')) & lane_is(at + 2, 't') & lane_is(at + 3, ';');
    lane ampersand = lane_is(at + 1, 'a') & lane_is(at + 2, 'm') & lane_is(at + 3, 'p');
    lane line_end =
        lane_is(at + 1, '#') & lane_is(at + 2, 'x') & (lane_is(at + 3, 'A') | lane_is(at + 3, 'D'));
    lane quote = lane_is(at + 1, 'q') & lane_is(at + 2, 'u') & lane_is(at + 3, 'o') &
                 lane_is(at + 4, 't') & lane_is(at + 5, ';');
    return lane_is(at, '&') & ~(angle | ((ampersand | line_end) & lane_is(at + 4, ';')) | quote);
}

/* Control characters, and the first byte of U+FFFE and U+FFFF along with their neighbours. */
SIMD_FUNCTION lane suspect_characters(const char *at)
{
    lane is_control = (lane_load(at) & (signed char)0xe0) == 0;
    return (is_control & ~(lane_is(at, '\n') | lane_is(at, '\r') | lane_is(at, '\t'))) |
           lane_is(at, '\xef');
}

static bool is_harmless(const char *at)
{
    uint32_t character;
    if (*at == '&')
        return reference_read(at, &character);
    return *at == '\xef' && (at[1] != '\xbf' || (at[2] | 1) != '\xbf');
}

SIMD_FUNCTION uint64_t mark_chunk(const char *chunk, char quote, bool with_references)
{
    uint64_t marks = 0, suspects = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < MARKS_CHUNK_BYTES; at += sizeof(lane)) {
        const char *from = chunk + at;
        marks |= lane_bits(lane_is(from, quote) | lane_is(from, '<')) << at;
        suspects |= lane_bits(suspect_characters(from) |
                              (with_references ? unusual_references(from) : lane_is(from, '&')))
                    << at;
    }
    for (; UNLIKELY(suspects); suspects &= suspects - 1)
        if (!is_harmless(chunk + __builtin_ctzll(suspects)))
            marks |= suspects & -suspects;
    return marks;
}

/* Writes eight at a time, so that their number seldom decides a branch. */
SIMD_FUNCTION uint32_t *write_marks(uint32_t *to, uint64_t bits, uint32_t base)
{
    uint32_t *end = to + __builtin_popcountll(bits);
    for (; to < end; to += 8) {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++, bits &= bits - 1)
            to[i] = base + (uint32_t)__builtin_ctzll(bits | 1ULL << 63);
    }
    return end;
}

SIMD_FUNCTION uint32_t marks_find(struct text block, char quote, uint32_t *marks)
{
    bool with_references = memchr(block.data, '&', block.size);
    uint32_t *to = marks, at = 0;
    for (; at + MARKS_CHUNK_BYTES <= block.size; at += MARKS_CHUNK_BYTES)
        to = write_marks(to,
                         with_references ? mark_chunk(block.data + at, quote, true)
                                         : mark_chunk(block.data + at, quote, false),
                         at);
    char rest[2 * MARKS_CHUNK_BYTES];
    memset(rest, ' ', sizeof rest);
    memcpy(rest, block.data + at, block.size - at);
    return (uint32_t)(write_marks(to, mark_chunk(rest, quote, true), at) - marks);
}
