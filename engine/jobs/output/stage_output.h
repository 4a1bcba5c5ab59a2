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
    int64_t rows;
};

#define SCOPED_STAGE_OUTPUT __attribute__((cleanup(stage_output_free))) struct stage_output

struct stage_output stage_output_of(struct stage_run *stage, struct id id);
/* Makes the rows and the outputs, syncs them, and records their checksums. */
int stage_output_make(struct stage_output *stage_output, struct error *err);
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
/* Appends text as one safe file name. Different texts give different names. */
void part_name_append(struct buffer *name, struct text text);

/* deliver.c: writes the rows to `into`, unless that has been done. */
int stage_output_deliver(struct stage_output *stage_output, struct error *err);
/* Whether any of its writes has been committed in this round. */
int stage_output_is_partly_delivered(struct stage_output *stage_output, struct error *err);
