/* A query path, taken apart: SOURCE.../STEP.../LEAF. It names columns but knows none yet. */
#pragma once

#include "engine/io/catalog.h"
#include "engine/query/expr.h"
#include "engine/query/lexer.h"

enum step_kind {
    STEP_WHERE,
    STEP_COLS,
    STEP_SET,
    STEP_OVER,
    STEP_DROP,
    STEP_RENAME,
    STEP_BY,
    STEP_AGG,
    STEP_SORT,
    STEP_HEAD,
    STEP_TAIL,
    STEP_SAMPLE,
    STEP_DISTINCT,
    STEP_JOIN,
    STEP_LEFTJOIN,
    STEP_FULLJOIN,
    STEP_SEMIJOIN,
    STEP_ANTIJOIN,
    STEP_ASOFJOIN,
    STEP_CROSSJOIN,
    STEP_UNION,
    STEP_EXPLODE,
    STEP_PIVOT,
    STEP_UNPIVOT,
    STEP_FILL,
};

enum { STEP_KINDS = STEP_FILL + 1 };

enum step_trait {
    HAS_SIDE = 1 << 0,
    HAS_JOIN_KEYS = 1 << 1,
    MAY_HAVE_NAMES = 1 << 2, /* an item may start with name= */
    NEEDS_NAMES = 1 << 3,
    GOES_BY_ROW = 1 << 4, /* what it makes of a row depends on no other row of its input */
    MIXES_FILES = 1 << 5, /* its rows no longer come file by file from the source */
    USES_ALL_COLUMNS = 1 << 6,
};

struct step_type {
    const char *keyword;
    unsigned traits;
    uint32_t min_items, max_items;
    const char *usage;
};

extern const struct step_type STEP_TYPES[STEP_KINDS];

/* One of a step's comma-separated parts. */
struct item {
    struct item *next;
    const char *name; /* given with name=, or NULL */
    struct expr *expr;
    struct expr *other; /* a join key on the other side */
    bool descending;
    /* For a==b, which is a comparison if a is a column: what it means otherwise. */
    const struct item *as_named;
};

struct step {
    struct step *next;
    enum step_kind kind;
    const char *text;
    const char *place; /* in a saved query: its file and line, to start a message with; else "" */
    struct item *items;
    uint64_t limit;     /* of head:, tail: and sample: */
    int64_t interval;   /* of fill:, in seconds */
    struct query *side; /* a join's other side */
    const struct zone *zone;
};

static inline bool step_has(const struct step *step, unsigned trait)
{
    return STEP_TYPES[step->kind].traits & trait;
}

/* Whether it has GOES_BY_ROW, and no window among its expressions. */
bool step_goes_by_row(const struct step *step);
bool step_names_column(const struct step *step, const char *name);

/* A pattern from files:. A file must match one pattern of each such step. */
struct file_pattern {
    struct file_pattern *next;
    const char *glob;
    bool ends_step;
};

struct query {
    const char *source;    /* a path in the store */
    const char *only_file; /* if set, the one file of the source that is read */
    struct file_pattern *patterns;
    struct read_options read;
    struct step *steps;
    const struct zone *zone; /* of the last zone:, in which the result's times print */
    const char *text;    /* the source and every step, decoded: equal texts mean equal queries */
    const char *reading; /* the same, up to the first step that uses rows */
};

enum leaf_kind {
    LEAF_ROWS,
    LEAF_COUNT,
    LEAF_SCHEMA,
    LEAF_REJECTS,
    LEAF_PLAN,
    LEAF_PROGRESS,
    LEAF_ERROR,
};

/* From LEAF_COUNT on, and then NULL. */
extern const char *const LEAF_NAMES[];

struct leaf {
    enum leaf_kind kind;
    const struct sink_type *sink;    /* for the leaves that are tables */
    const struct codec *compression; /* or NULL */
    const void *sink_settings;       /* or NULL */
    bool follows;                    /* its rows go on as the inputs grow */
};

/* How a job changes the root of a query that it runs. Zeroed, it changes nothing. */
struct query_edits {
    const char *only_file;
    const char *own_stage, *own_rows; /* a stage that is still being made, and where its rows are */
    const char *stand_in;             /* rows that were read from the source, to take its place */
    bool drops_steps;                 /* all that use rows */
    const char *more_steps;
    bool awaits_files; /* so the source may have none */
};

/* Owns a query and the queries that it joins. Starts zeroed, but for what a job sets. */
struct query_tree {
    const char *stage_prefix; /* what takes the place of the @ in @stage */
    struct text parameters;
    struct query_edits edits;
    bool trusts_names; /* a name that cannot be a step is an input, though it may not exist */

    /* Parsing sets these. Set beforehand, they stand in for the clock and for the saved queries. */
    struct query_clock clock;
    struct buffer saved; /* the path and the text of each, with their sizes */

    bool has_pivot; /* so that its columns depend on its rows */
    struct query *root;
    struct arena arena;
    struct buffer regexes;
};

/* A store's error for a stage's output that is named rightly, but is not there. */
enum { STAGE_HAS_NO_OUTPUT = ENODATA };

/* Whether this could follow the @ of @stage or @a,b. */
bool name_is_stage(struct text name);

static inline bool name_is_saved_query(const char *name)
{
    return name_has_extension(text_of(name), "sift");
}

bool leaf_find(const struct catalog *catalog, const char *name, struct leaf *out);
/* `path` is below q/ and has no leaf. ENOENT for a name that is neither an input nor a step. */
int query_parse(const struct catalog *catalog, const char *path, struct query_tree *tree,
                struct error *err);
void query_tree_free(struct query_tree *tree);
