/* A format turns one input into batches. It keeps no state between calls, so any thread may call.
 */
#pragma once

#include "engine/io/condition.h"
#include "engine/io/input.h"
#include "engine/io/read_options.h"
#include "engine/values/names.h"
#include "engine/vectors/batch.h"

/* A file's dialect is settled from this much of its start. */
enum { HEAD_BYTES = 256 << 10 };

/* What the head of a file shows. Files that agree in all of this share one schema. */
struct file_schema {
    struct names columns;
    struct buffer dialects; /* a byte of value_dialect for each column */
    struct buffer syntax;   /* the format's own, with no pointers */
    bool splittable;
    /* Records past the head may have more columns. A scan ignores those that its schema lacks. */
    bool open_ended;
    bool is_mostly_bad; /* its head is, so that leaving bad records out is no way out */
};

static inline unsigned dialect_of_late_column(const struct read_options *options)
{
    return options->dialect | (options->dialect & DIALECT_MARK ? 0 : DIALECT_POINT);
}

void file_schema_free(struct file_schema *file_schema);

#define OFFSET_UNKNOWN UINT64_MAX
/* An offset with this bit orders its record, but names no place that a person could find. */
#define OFFSET_PLACELESS ((uint64_t)1 << 63)

/*
 * The records that start in [begin, end). Unless `exact`, `begin` may fall inside a record, and the
 * format guesses where the next one starts. The engine compares that guess with where the split
 * before it stopped, and if they differ, has it scanned again from there.
 */
struct split {
    uint64_t begin, end;
    bool exact;
    uint64_t started_at;  /* set by the scan; OFFSET_UNKNOWN if it gave up its guess */
    uint64_t stopped_at;  /* set by the scan: the start of the first record past the split */
    bool outlasts_growth; /* a scan may set it if nothing added to the file could change its rows */
};

/* Both callbacks return 0 to go on. The scan returns any other result at once. */
struct scan {
    struct input *input;
    const struct file_schema *file_schema;
    const struct read_options *options;
    struct split *split;
    size_t block_bytes;
    const bool *wanted;           /* for each column, whether it may be loaded; NULL for all */
    struct conditions conditions; /* only for a columnar or an ACCESS_LIVE input */
    struct error *err;
    uint64_t irregular_records; /* counted by the scan: those that the fast path passed on */
    uint64_t padded_records;    /* the same: those that were short, and have been filled */
    uint64_t recalled_bytes;    /* of the split, whose rows a cache gave in the format's place */

    int (*emit)(struct scan *scan, struct batch *batch);
    /* `unfinished` marks a last line that its writer has yet to end, which fails no query. */
    int (*reject)(struct scan *scan, uint64_t offset, const char *reason, bool unfinished);
    /*
     * Set only when the scan is for names alone, and need emit nothing. Takes each column that the
     * schema lacks, in the order met; a repeat is harmless, but slow.
     */
    int (*discover)(struct scan *scan, struct text name);
    /* Fails the query even under read:bad=skip. */
    int (*refuse)(struct scan *scan, uint64_t offset, const char *reason);

    /* Names that would change the query's meaning, if a record had one that the schema lacks. */
    const struct text *watched;
    uint32_t watched_count;
    bool watches_members; /* any name that may be taken for one, as a.b may */
    /* Called on meeting such a name, in any letter case, at the top level of a record. */
    int (*found_late)(struct scan *scan);
};

/* Whether found_late is due for a name that the schema lacks. It may fail the arena. */
bool scan_watches(const struct scan *scan, struct text name, struct arena *scratch);

/* What a format's typed times say of their zone. Text speaks for itself. */
enum typed_times { TIMES_ARE_INSTANTS, TIMES_ARE_LOCAL, TIMES_ARE_EITHER };

struct format {
    const char *name;
    const char *extensions[3];
    const char *offset_unit; /* what messages call an offset, such as "byte"; NULL to count lines */
    unsigned settings;       /* those that it heeds, beside SETTINGS_OF_ALL */
    enum typed_times typed_times;
    bool has_elements; /* its values may have DIALECT_ELEMENT */
    /* It is compressed, and reads just what a scan wants, which may lie outside the split. */
    bool is_columnar;
    bool has_checked_dialects; /* the engine wrote them, so DIALECT_MEASURES is no guess */
    bool caches_columns;       /* they are slower to read than a cache's */
    bool may_grow;             /* by lines at its end, so that it can be followed */
    bool starts_at_any_record; /* an exact split may begin at any record's origin */
    /* Sets `offset` to the first record, or on EINVAL to the fault if that has a place. */
    int (*probe)(struct input *input, const struct read_options *options,
                 struct file_schema *file_schema, uint64_t *offset, struct error *err);
    uint64_t (*count_rows)(const struct file_schema *file_schema); /* if its files state that */
    /*
     * Optional, for files that must be read in one way. The first adds what a head shows to what
     * the heads before it did. A file that the second then refuses is probed again with that, as
     * options->agreed. While it is empty, a refusal asks for the heads of more files.
     */
    void (*agree)(const struct file_schema *file_schema, struct buffer *agreed);
    bool (*is_as_agreed)(const struct file_schema *file_schema, struct text agreed);
    /* Says how the file is read, for the plan. */
    void (*describe)(const struct file_schema *file_schema, struct buffer *out);
    int (*scan)(struct scan *scan);
    /* Optional: moves `number`, in offset_unit, from the record at `from` (or 0) to a later one. */
    int (*renumber)(struct input *input, uint64_t from, uint64_t to, uint64_t *number,
                    struct error *err);
    /* Optional: appends the record at `offset` as it is written. */
    int (*quote)(struct input *input, const struct file_schema *file_schema, uint64_t offset,
                 struct buffer *out, struct error *err);
    /* Optional: appends the settings under which the format's sink writes a file like this one. */
    int (*sink_settings)(struct input *input, struct buffer *out, struct error *err);
};
