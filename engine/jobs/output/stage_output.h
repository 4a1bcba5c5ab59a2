/* What one run of a stage makes, in a folder that nothing refers to until it is whole. */
#pragma once

#include "engine/jobs/state/state.h"
#include "engine/jobs/storage/rows_file.h"
#include "engine/jobs/storage/sync_batch.h"

struct stage_output {
    struct stage_run *stage;
    struct id id;
    struct path folder;
    /* Starts zeroed from here. */
    struct buffer parts;   /* const char *: each {name}, for a stage with `each` */
    const char *zone_step; /* NULL until it is known */
    struct arena arena;
    struct sync_batch sync_batch;
    struct buffer position; /* with `new`: to commit with the rows */
    bool has_nothing_new;
    int64_t rows;
};

#define SCOPED_STAGE_OUTPUT __attribute__((cleanup(stage_output_free))) struct stage_output

struct stage_output stage_output_of(struct stage_run *stage, struct id id);
/* With `new`: not even its columns are known. */
enum { SOURCE_HAS_NO_FILE = 1 };
/* Makes the rows, checks them, makes the outputs, syncs all, and records their checksums. */
int stage_output_make(struct stage_output *stage_output, struct error *err);
/* Runs the stage's query and commands. A second call takes the place of the first. */
int stage_output_make_rows(struct stage_output *stage_output, const char *part, struct error *err);
/* Applies fail_if and fail_unless. */
int stage_output_check(struct stage_output *stage_output, struct error *err);

/* A file in the folder that stage_output_trim() removes. */
struct scratch_place {
    struct path file, source; /* its real path, and how a query names it */
};
struct scratch_place stage_output_scratch(const struct stage_output *stage_output,
                                          const char *name);
/* From the rows, makes any parts and surveys them. Then visits each output's part and name. */
typedef int output_visitor(struct stage_output *stage_output, const char *part, const char *name,
                           struct error *err);
int stage_output_visit(struct stage_output *stage_output, output_visitor *visit, struct error *err);
/* Finds the parts, and counts the rows. stage_output_make() does so too. */
int stage_output_survey(struct stage_output *stage_output, struct error *err);
/* Removes what only the making and the write needed. */
void stage_output_trim(const struct stage_output *stage_output);
/* The query that gives the stored rows as the stage's own prints them, in its zone. */
struct path stage_output_query(struct stage_output *stage_output, const char *part);
/* What that adds to their source. */
const char *stage_output_zone_step(struct stage_output *stage_output);
void stage_output_free(struct stage_output *stage_output);

/* The rest take a part's name, or NULL for all the rows. */
/* Where a query finds them. */
struct path stage_output_source(const struct stage_output *stage_output, const char *part);
/* Of several files, only `rows` and `write_digest` are set. */
int stage_output_trailer(const struct stage_output *stage_output, const char *part,
                         struct rows_trailer *out, struct error *err);
/* Writes them in the format of the stage's `out`. */
int stage_output_encode(struct stage_output *stage_output, const char *part,
                        struct restartable *output, struct error *err);
/* Loads the .avsc for them, or leaves the buffer's data NULL if there is none. */
int stage_output_schema(const struct stage_output *stage_output, const char *part,
                        struct buffer *out, struct error *err);

/* inspect.c: returns 1 or 0 for a finished one, made by the stage as it is now defined. */
int stage_output_is_damaged(struct stage_output *stage_output, int64_t rows, struct error *err);

/* split.c: makes a part for each value of the `each` column. */
int stage_output_split(struct stage_output *stage_output, struct error *err);
/*
 * Splits by the `partition` columns, into scratch files that are named parts/0 and so on. Appends
 * the key=value folders of each, as const char *. One may come more than once.
 */
int stage_output_partition(struct stage_output *stage_output, struct buffer *folders,
                           struct error *err);

/* deliver.c: writes the rows to `into`, unless that has been done. */
int stage_output_deliver(struct stage_output *stage_output, struct error *err);
/* Whether any of its writes has been committed in this round. */
int stage_output_is_partly_delivered(struct stage_output *stage_output, struct error *err);
/*
 * For a stage with `new` or partitioned files: finds out what became of a write that was cut short,
 * and finishes or undoes it.
 */
int stage_settle_write(struct stage_run *stage, struct error *err);
/* Has `status` count the rows that are sent from now on. */
void stage_show_write(struct stage_run *stage, const char *destination, int64_t rows);
