/*
 * The index of the partial results that one scan left: which part of the input each covers, and
 * where in which pack its bytes are. Each run that changes anything writes a new roster, and one
 * new pack with just its new partials. Both are entries on the shelf.
 */
#pragma once

#include "engine/cache/disk_cache.h"
#include "engine/exec/scan/scan.h"

enum { MOST_PACKS = 32 };

/* One file as a partial saw it. Its extents follow. */
struct cover {
    uint64_t path_hash, signature, fingerprint;
    struct identity identity; /* with no changed time if it could not be trusted yet */
    uint32_t place;           /* counted from the partial's first file */
    uint32_t extent_count;
};

/* The outcome of one task, or of all the tasks of a compressed file. Its covers follow. */
struct partial {
    uint64_t size; /* with its covers */
    uint64_t begin, stopped_at;
    uint64_t rows, rows_read;
    uint64_t pack_offset, pack_bytes;
    uint32_t pack, cover_count;
    uint32_t first_number; /* of its first file, in its rows' origins */
    bool is_whole;         /* it covers whole files, and not the range above */
    bool is_last;          /* its range runs to the end of the file */
    bool outlasts_growth;
};

struct roster_head {
    uint64_t pack_count;
    struct cache_key packs[MOST_PACKS];
};

/* Starts zeroed. */
struct roster {
    struct buffer bytes; /* the head, then the partials in input order; empty if there was none */
    struct buffer stretches;
    uint64_t live_bytes[MOST_PACKS]; /* of each pack, that the stretches stand for */
};

static inline const struct roster_head *roster_head(const struct roster *roster)
{
    return BUFFER_ITEMS(&roster->bytes, struct roster_head);
}

static inline const struct cover *partial_first_cover(const struct partial *partial)
{
    return (const struct cover *)(partial + 1);
}

static inline const struct extent *cover_extents(const struct cover *cover)
{
    return (const struct extent *)(cover + 1);
}

static inline const struct cover *cover_next(const struct cover *cover)
{
    return (const struct cover *)(cover_extents(cover) + cover->extent_count);
}

/* Whether the file is known to be as it was, without reading it. */
bool cover_is_current(const struct cover *cover, const struct input_file *file);
struct cover cover_of(const struct scanner *scanner, const struct table_file *file);

/* Reads the roster, if there is one, and finds the partials that may fit the scanner's files. */
void roster_open(struct roster *roster, struct cache_key key, const struct scanner *scanner);
void roster_free(struct roster *roster);
