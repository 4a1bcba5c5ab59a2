/* A job file, taken apart. It does not change once its graph is linked. */
#pragma once

#include "engine/io/source.h"
#include "engine/jobs/spec/header.h"
#include "engine/query/query.h"

enum { LIMIT_JOB_BYTES = 1 << 20, LIMIT_STAGES = 1000, LIMIT_REDUCERS = 10000 };
enum { LIMIT_STAGE_NAME_BYTES = 100 };
#define NAME_HOLE "{name}"

enum stage_key {
    /* These decide what a stage makes. */
    KEY_QUERY,
    KEY_OUT,
    KEY_EACH,
    KEY_SCHEMA,
    KEY_MAP,
    KEY_COMBINE,
    KEY_REDUCE,
    KEY_PIPE,
    KEY_PIPE_FORMAT,
    KEY_REDUCERS,
    KEY_INTO,
    KEY_MODE,
    KEY_KEY,
    KEY_FAMILY,
    KEY_PARTITION,
    KEY_NEW,
    KEY_LOOKBACK,
    /* These decide whether it runs, and whether it may succeed. */
    KEY_WHEN,
    KEY_UNLESS,
    KEY_FAIL_IF,
    KEY_FAIL_UNLESS,
    KEY_AFTER,
    /* These decide only how. */
    KEY_RETRIES,
    KEY_TIMEOUT,
    KEY_ENGINE,
    KEY_MASTER,
    KEY_COUNT,
};

/* Stages that must end first, and of which at least one must have run: @a, or @a,b. */
struct need {
    struct need *next;
    const char *names; /* as written, without the @ */
    enum stage_key key;
    uint32_t count;
    uint32_t *stages;
};

struct stage_spec {
    const char *name;
    unsigned line;
    const char *values[KEY_COUNT]; /* NULL if not given, except that `out` has its default */
    unsigned lines[KEY_COUNT];

    struct text parameters; /* the job's */
    struct leaf leaf;       /* that `out` stands for */
    unsigned reducers, retries;
    int64_t timeout_nanos; /* or 0 */
    struct source *source; /* of `into`, whose path may still hold {name} */
    struct write_order order;
    const char *lookback; /* as an expression's duration */
    struct need *needs;
};

/* Starts zeroed. */
struct job_spec {
    const char *file_name; /* for messages */
    const char *text;
    struct job_header header;
    struct stage_spec *stages;
    uint32_t count;
    uint32_t *order; /* every stage after those that it needs */
    struct arena arena;
};

#define SCOPED_JOB_SPEC __attribute__((cleanup(spec_free))) struct job_spec

/*
 * Checks each stage by itself. It looks at no input, and so never waits. A NUL follows the text.
 * Even on failure, the header has what could be read of it.
 */
int spec_parse(const struct catalog *catalog, const char *file_name, struct text text,
               struct bindings bindings, struct job_spec *spec, struct error *err);
/* Parses the queries, finds what each stage needs, and refuses a cycle. */
int spec_link(const struct catalog *catalog, const char *job, struct job_spec *spec,
              struct error *err);
void spec_free(struct job_spec *spec);

const struct stage_spec *spec_find(const struct job_spec *spec, struct text name);
/* Sets wanted[i] for the stage and for all that it needs. */
void spec_mark_needed(const struct job_spec *spec, const struct stage_spec *stage, bool *wanted);
/* Puts the line of the stage's key before the error's message. */
int spec_blame(const struct job_spec *spec, const struct stage_spec *stage, enum stage_key key,
               struct error *err);

static inline bool stage_is_streaming(const struct stage_spec *stage)
{
    return stage->values[KEY_MAP] || stage->values[KEY_REDUCE];
}

static inline bool stage_has_commands(const struct stage_spec *stage)
{
    return stage_is_streaming(stage) || stage->values[KEY_PIPE];
}

static inline bool stage_takes_new_files(const struct stage_spec *stage)
{
    return stage->values[KEY_NEW] && !strcasecmp(stage->values[KEY_NEW], "_file");
}

static inline bool stage_writes_folders(const struct stage_spec *stage)
{
    return stage->order.partition_count && !stage->source->holds_tables;
}

/* Whether one of two paths is the other, or lies below it. */
bool paths_overlap(const char *a, const char *b);

static inline bool stage_is_on_spark(const struct stage_spec *stage)
{
    return stage->values[KEY_ENGINE] && !strcmp(stage->values[KEY_ENGINE], "spark");
}

static inline bool stage_is_per_file(const struct stage_spec *stage)
{
    return stage->values[KEY_EACH] && !strcasecmp(stage->values[KEY_EACH], "_file");
}

/* The pattern with each {name} filled in. NULL if memory runs out. */
const char *pattern_fill(const char *pattern, const char *name, struct arena *arena);
/* Whether some name could fill the pattern to give `text`. */
bool pattern_may_give(const char *pattern, const char *text);

/* For spec.c: reads the meaning of a stage's values. */
int spec_interpret(const struct catalog *catalog, struct job_spec *spec, struct stage_spec *stage,
                   struct error *err);
extern const char *const STAGE_KEYS[KEY_COUNT];
