/*
 * What a file's decoded bytes are known by: a hash for each segment. Segments double in size up to
 * 1 MiB, so that a copy which stops short is still compared over most of its length.
 */
#pragma once

#include "engine/base/arena.h"
#include "engine/io/input.h"

struct contents {
    uint64_t length;
    uint64_t opening;   /* a hash of its first two lines, or of its only one */
    struct text hashes; /* uint64_t; the last segment may be partial */
};

/* A file as it has just been read through. */
struct file_reading {
    struct contents contents;
    uint64_t first_line; /* a hash, as in `opening` */
    uint64_t line_end;   /* the offset after its last newline, or 0 */
};

/* The middle of `trusted`, which may be NULL, is taken to be unchanged, and is not read. */
int contents_read(struct input *input, const struct contents *trusted, struct arena *arena,
                  struct file_reading *out, struct error *err);
/* The contents of the file's first so many bytes. */
int contents_cut(struct input *input, const struct contents *whole, uint64_t length,
                 struct arena *arena, struct contents *out, struct error *err);

enum file_likeness { FILE_DIFFERS, FILE_STOPS_SHORT, FILE_CONTINUES };

/* Returns how the file stands to contents that were known. */
int contents_compare(struct input *input, const struct contents *file, const struct contents *known,
                     struct error *err);
/* Whether the file still has the contents' bytes from that offset on. */
int contents_verify(struct input *input, const struct contents *contents, uint64_t from,
                    struct error *err);
