/* What a run works with: the engine that all runs share, and what is its own. */
#pragma once

#include "engine/base/pool.h"
#include "engine/io/catalog.h"

#include <stdatomic.h>

struct stats {
    _Atomic uint64_t queries_run, cache_hits, running;
    _Atomic uint64_t bytes_parsed, bytes_recalled, column_bytes_built, bytes_verified,
        bytes_spilled;
    _Atomic uint64_t irregular_records, tasks_redone;
    _Atomic uint64_t serial_nanos; /* that runs have worked on their own threads */
};

struct context;
struct pipeline;
struct scanner;
struct table;

struct engine {
    const struct catalog *catalog;
    const char *cache_folder;
    unsigned threads;
    bool append_only; /* a file that grew is taken not to have changed between its old ends */

    size_t task_bytes;  /* of input for one task, and of output that a task gathers at a time */
    size_t block_bytes; /* read at a time, to stay in the processor's cache */
    size_t held_limit;  /* for rows that all runs hold between tasks; the rest spill */
    int64_t rest_nanos; /* for which the pool must be idle before columns are built */
    struct pool *pool;
    struct admission *admission;
    struct disk_cache *disk_cache;         /* NULL if nothing is cached */
    struct residents *residents;           /* NULL if no columns are */
    struct column_builder *column_builder; /* or NULL */
    /* With a disk cache, these stand in for table_probe(), and for pipeline_run() on a scanner. */
    int (*probe)(struct context *context, struct table *table, bool thorough, struct error *err);
    int (*scan)(struct pipeline *pipeline, struct scanner *scanner, struct error *err);
    _Atomic size_t held_bytes;
    struct stats stats;
};

/* Read by other threads while the run goes on. */
struct progress {
    _Atomic bool cancelled;
    _Atomic uint64_t bytes_done, bytes_total, rows_read;
    _Atomic uint64_t rows_written; /* to sinks, by all the runs that have had this progress */
};

/* Nameless files for all that a run spills, used in turn, since writes to one file queue up. */
enum { SPILL_FILES = 8 };
struct spill {
    pthread_mutex_t lock;
    uint64_t turn;
    int fds[SPILL_FILES]; /* those below `turn` are open */
    uint64_t sizes[SPILL_FILES];
};

/* What a run does only once an attempt without it has asked for it. */
enum precaution {
    CHECKS_MARKERS = 1,
    FINDS_ALL_NAMES = 2,
    KEEPS_ROW_ORDER = 4,
    RUNS_AS_WRITTEN = 8,
    SPOOLS_ALL_ROWS = 16,
    PARSES_ALL = 32
};

/* Takes the records that tasks have left out, as task_reject() wrote them. */
struct reject_taker {
    int (*add)(struct reject_taker *taker, struct text encoded, struct error *err);
};

/* What an origin's number stands for. */
struct numbered_file {
    const struct input_file *input;
    const struct table_file *listed;
    uint64_t unfinished_offset; /* of a last line that was left out; else OFFSET_UNKNOWN */
};

struct context {
    struct engine *engine;
    struct progress *progress;
    struct spill spill;
    struct buffer files;          /* struct numbered_file */
    struct buffer uncached_scans; /* the cache's note of those that it had too few columns for */
    unsigned precautions;
    struct reject_taker *rejects; /* NULL unless they are wanted */
    bool has_final_schemas;       /* another process has done all the surveys */
    bool provisional;             /* a line was left out that its writer may yet finish */
    bool is_transient;            /* the cache is to keep nothing of the inputs */
    bool inputs_settled;          /* each input's identity vouches for the bytes that are read */
};

void context_init(struct context *context, struct engine *engine, struct progress *progress);
void context_free(struct context *context);

/* Numbers start at 1. */
static inline struct numbered_file *context_file(const struct context *context, uint32_t number)
{
    return BUFFER_ITEMS(&context->files, struct numbered_file) + number - 1;
}

/* False if holding that much more would pass the limit, or the budget has gone on other things. */
bool memory_hold(struct engine *engine, size_t bytes);
void memory_release(struct engine *engine, size_t bytes);
