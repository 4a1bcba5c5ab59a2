/* A query path, taken apart: SOURCE.../STEP.../LEAF. It names columns but knows none yet. */
#pragma once

#include "engine/io/catalog.h"
#include "engine/query/expr.h"

enum step_kind {
    STEP_WHERE,
    STEP_COLS,
    STEP_SET,
    STEP_DROP,
    STEP_BY,
    STEP_AGG,
    STEP_SORT,
    STEP_HEAD,
    STEP_DISTINCT,
    STEP_JOIN,
    STEP_LEFTJOIN,
    STEP_EXPLODE,
};

/* One of a step's comma-separated parts. */
struct item {
    struct item *next;
    const char *name; /* given with name=, or NULL */
    struct expr *expr;
    struct expr *other; /* a join key on the other side */
    bool descending;
};

struct step {
    struct step *next;
    enum step_kind kind;
    const char *text;
    struct item *items;
    uint64_t limit;     /* head: */
    struct query *side; /* a join's other side */
};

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

struct leaf {
    enum leaf_kind kind;
    const struct sink_type *sink;    /* for the leaves that are tables */
    const struct codec *compression; /* or NULL */
    const void *sink_settings;       /* or NULL */
};

/* Owns a query and the queries that it joins. Starts zeroed, but for what a job sets. */
struct query_tree {
    const char *stage_prefix; /* what takes the place of the @ in @stage */
    const char *only_file;    /* for the root */
    bool trusts_names; /* a name that cannot be a step is an input, though it may not exist */

    struct query *root;
    struct arena arena;
    struct buffer regexes;
};

/* A store's error for a stage's output that is named rightly, but is not there. */
enum { STAGE_HAS_NO_OUTPUT = ENODATA };

/* Whether this could follow the @ of @stage or @a,b. */
bool name_is_stage(struct text name);
bool leaf_find(const struct catalog *catalog, const char *name, struct leaf *out);
/* `path` is below q/ and has no leaf. ENOENT for a name that is neither an input nor a step. */
int query_parse(const struct catalog *catalog, const char *path, struct query_tree *tree,
                struct error *err);
void query_tree_free(struct query_tree *tree);
