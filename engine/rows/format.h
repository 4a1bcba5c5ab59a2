/* A format turns one input into batches. It keeps no state between calls, so any thread may call.
 */
#pragma once

#include "engine/rows/batch.h"
#include "engine/rows/input.h"
#include "engine/rows/names.h"

/* A file's dialect is settled from this much of its start. */
enum { HEAD_BYTES = 256 << 10, SETTING_OPEN = -1 };

/* What the user said in read:. */
struct read_options {
    const struct format *format; /* or NULL, to go by each file's name */
    const char *encoding;        /* or NULL */
    char separator;              /* or 0 */
    unsigned style;              /* the decimal mark and the order of dates, where given */
    int header;                  /* these three may be SETTING_OPEN */
    int skip;
    int footer;
    bool pad_short;
    bool skip_bad;
};

/* What the head of a file shows. Files that agree in all of this share one shape. */
struct shape {
    struct names columns;
    struct buffer styles;  /* a byte of value_style for each column */
    struct buffer dialect; /* the format's own, with no pointers */
    bool splittable;
};

void shape_free(struct shape *shape);

#define OFFSET_UNKNOWN UINT64_MAX

/*
 * The records that start in [begin, end). Unless `exact`, `begin` may fall inside a record, and the
 * format guesses where the next one starts. The engine compares that guess with where the split
 * before it stopped, and if they differ, has it scanned again from there.
 */
struct split {
    uint64_t begin, end;
    bool exact;
    uint64_t started_at; /* set by the scan; OFFSET_UNKNOWN if it gave up its guess */
    uint64_t stopped_at; /* set by the scan: the start of the first record past the split */
};

/* Both callbacks return 0 to go on. The scan returns any other result at once. */
struct scan {
    struct input *input;
    const struct shape *shape;
    const struct read_options *options;
    struct split *split;
    size_t block_bytes;
    struct error *err;
    uint64_t irregular_records; /* counted by the scan: those that the fast path passed on */

    int (*emit)(struct scan *scan, struct batch *batch);
    /* `unfinished` marks a last line that its writer has yet to end, which fails no query. */
    int (*reject)(struct scan *scan, uint64_t offset, const char *reason, bool unfinished);
    /* Fails the query even under read:bad=skip. */
    int (*refuse)(struct scan *scan, uint64_t offset, const char *reason);
};

struct format {
    const char *name;
    const char *extensions[3];
    /* Sets `offset` to the first record, or on EINVAL to the fault if that has a place. */
    int (*probe)(struct input *input, const struct read_options *options, struct shape *shape,
                 uint64_t *offset, struct error *err);
    /* Says how the file is read, for the plan. */
    void (*describe)(const struct shape *shape, struct buffer *out);
    int (*scan)(struct scan *scan);
    /* Appends the record at `offset` as it is written. */
    int (*quote)(struct input *input, const struct shape *shape, uint64_t offset,
                 struct buffer *out, struct error *err);
};
