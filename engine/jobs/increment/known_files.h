/* The position of new = _file: each file that has been seen, and how far it has been written. */
#pragma once

#include "engine/exec/scan/table.h"
#include "engine/jobs/increment/contents.h"

enum known_trait {
    KNOWN_SETTLED = 1,  /* its identity vouches for its bytes, and none of them was left out */
    KNOWN_TO_GROW = 2,  /* so that a last line with no end is likely to go on */
    KNOWN_MID_LINE = 4, /* its last line was taken though it had no end */
};

struct known_file {
    const char *path; /* where it was last seen */
    struct identity identity;
    struct contents contents; /* of what has been read */
    /* What it is read after, if it was truncated: the header, and a line that was cut. */
    struct text prefix;
    uint64_t given;     /* bytes of the prefix and the file, whose rows are written */
    struct text header; /* the start of those, before its first row */
    unsigned traits;
    int64_t gone_since; /* in seconds; 0 while it is there */
};

static inline bool known_file_has_rows(const struct known_file *file)
{
    return file->contents.length && file->given > file->header.size;
}

/* The files borrow from the position. `files` takes struct known_file. */
int known_files_read(struct text position, struct precedent *precedent, struct arena *arena,
                     struct buffer *files, struct error *err);
/* A position is the first of these, and then the second for each file. */
void precedent_write(const struct precedent *precedent, struct buffer *out);
void known_file_write(const struct known_file *file, struct buffer *out);
