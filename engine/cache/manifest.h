/*
 * The index of the partial results that one scan left: which part of the input each input stamps,
 * and where in which pack its bytes are. Each run that changes anything writes a new manifest, and
 * one new pack with just its new partials. Both are entries on the disk cache.
 */
#pragma once

#include "engine/cache/disk_cache.h"
#include "engine/exec/scan/scan.h"

enum { MOST_PACKS = 32 };

/* One file as a partial saw it. Its extents follow. */
struct input_stamp {
    uint64_t path_hash, signature, fingerprint;
    struct identity identity; /* with no changed time if it could not be trusted yet */
    uint32_t place;           /* counted from the partial's first file */
    uint32_t extent_count;
};

/* The outcome of one task, or of all the tasks of a compressed file. Its input stamps follow. */
struct partial {
    uint64_t size; /* with its input stamps */
    uint64_t begin, stopped_at;
    uint64_t rows, rows_read;
    uint64_t pack_offset, pack_bytes;
    uint32_t pack, input_stamp_count;
    uint32_t first_number; /* of its first file, in its rows' origins */
    bool is_whole;         /* it input stamps whole files, and not the range above */
    bool is_last;          /* its range runs to the end of the file */
    bool outlasts_growth;
};

struct manifest_header {
    uint64_t pack_count;
    struct cache_key packs[MOST_PACKS];
};

/* Starts zeroed. */
struct manifest {
    struct buffer bytes; /* the header, then the partials in input order; empty if there was none */
    struct buffer stretches;
    uint64_t live_bytes[MOST_PACKS]; /* of each pack, that the stretches stand for */
};

static inline const struct manifest_header *manifest_header(const struct manifest *manifest)
{
    return BUFFER_ITEMS(&manifest->bytes, struct manifest_header);
}

static inline const struct input_stamp *partial_first_input_stamp(const struct partial *partial)
{
    return (const struct input_stamp *)(partial + 1);
}

static inline const struct extent *input_stamp_extents(const struct input_stamp *input_stamp)
{
    return (const struct extent *)(input_stamp + 1);
}

static inline const struct input_stamp *input_stamp_next(const struct input_stamp *input_stamp)
{
    return (const struct input_stamp *)(input_stamp_extents(input_stamp) +
                                        input_stamp->extent_count);
}

/* Whether the file is known to be as it was, without reading it. */
bool input_stamp_is_current(const struct input_stamp *input_stamp, const struct input_file *file);
/* With no signature, place or extents. */
struct input_stamp input_stamp_of(const struct context *context, const struct table_file *file);

struct range_end {
    uint64_t stopped_at;
    bool is_last, outlasts_growth; /* as in struct partial */
};

/* What was made of a range that met the end of its file may depend on where that was. */
bool range_suits_size(struct range_end end, const struct extent *extents, uint32_t count,
                      uint64_t old_size, uint64_t size);

/* Reads the manifest, if there is one, and finds the partials that may fit the scanner's files. */
void manifest_open(struct manifest *manifest, struct cache_key key, const struct scanner *scanner);
void manifest_free(struct manifest *manifest);
