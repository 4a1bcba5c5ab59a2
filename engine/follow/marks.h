/* What a stretch of a file is known by, without reading it all: the bytes at its two ends. */
#pragma once

#include "engine/io/store.h"

enum { MARK_BYTES = 1024 };

/* A zeroed one marks an empty stretch. */
struct marks {
    uint64_t begin, end;
    char head[MARK_BYTES], tail[MARK_BYTES];
};

static inline size_t marks_size(const struct marks *marks)
{
    return MIN(marks->end - marks->begin, MARK_BYTES);
}

enum likeness {
    LIKENESS_NONE,    /* the file has nothing of the stretch */
    LIKENESS_PART,    /* it has one end, and other bytes at the other */
    LIKENESS_SHORTER, /* it has the head, as far as it goes, but stops before the end */
    LIKENESS_WHOLE,
};

/* Returns 0 if the file ends too soon, and otherwise 1. */
int marks_take(struct marks *out, struct stream *file, uint64_t begin, uint64_t end,
               struct error *err);
/* Returns a likeness. */
int marks_compare(const struct marks *marks, struct stream *file, struct error *err);
