/* libarchive, reading from a stream. Messages leave it to the caller to name the file. */
#pragma once

#include "engine/base/budget.h"
#include "engine/io/store.h"
#include "formats/stores/archive/unpacked.h"

#include <archive.h>

/* What libarchive sees: some bytes of our own, then a range of the stream. */
struct packed_view {
    char prelude[64];
    size_t prelude_size;
    uint64_t begin, size;
    struct unpacked *unpacked; /* if set, the range is of what the stream holds compressed */
    bool owns_unpacked;        /* from unpacker_open() on */
};

struct unpacker {
    struct archive *archive;
    struct archive_entry *entry;
    struct stream *stream; /* borrowed; it may be swapped for another of the same bytes */
    struct packed_view view;
    uint64_t position;
    size_t entries_read;
    size_t window_bytes; /* that the format is taken to need; 0 for few */
    struct window_claim claim;
    struct error failure; /* the stream's */
    char block[64 << 10];
};

struct unpacker *unpacker_open(struct stream *stream, const struct packed_view *view,
                               int (*support_format)(struct archive *), struct error *err);
/* Returns 1, or 0 past the last entry. */
int unpacker_next(struct unpacker *unpacker, struct archive_entry **out, struct error *err);
/* Returns some of the entry's bytes, or 0 once its checksum has been checked. */
ssize_t unpacker_read(struct unpacker *unpacker, void *to, size_t size, struct error *err);
void unpacker_close(struct unpacker **unpacker); /* accepts a NULL unpacker */

#define SCOPED_UNPACKER __attribute__((cleanup(unpacker_close))) struct unpacker
#define ENCRYPTED "the archive is encrypted; unpack it first"
#define DAMAGED "the archive is cut short or damaged"
