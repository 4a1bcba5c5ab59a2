/*
 * Finds where the fields of a block end, 64 bytes at a time. The block starts at a record. It takes
 * quotes, doubled quotes, line breaks in quotes and CR LF; at anything else it stops.
 */
#pragma once

#include "engine/base/bytes.h"

struct index {
    uint32_t *ends; /* the offset of each separator and line end; has room for the block + 80 */
    uint32_t count;
    uint32_t lines;      /* how many of those are line ends */
    uint32_t regular;    /* the bytes before the first irregular one; `ends` has none past them */
    bool has_high_bytes; /* false only if all are ASCII, and none is a backslash */
    bool has_quotes, has_doubled_quotes, has_quoted_line_ends;
    bool ignores_quotes;  /* set by the caller */
    bool has_seen_return; /* in this block or an earlier one; until then, CR costs nothing */
};

/* The block is followed by slack. */
typedef void indexer(struct text block, char separator, char line_end, struct index *index);

indexer index_portable, index_avx2, index_avx2_pext, index_avx512, index_neon;
indexer *index_choose(void);
