/*
 * A file's rows with new ones merged in, under the file's columns. A new row takes the place of the
 * old ones with its key, and otherwise goes at the end. They can be walked any number of times.
 */
#pragma once

#include "formats/sources/file_merge.h"

enum merged_part { MERGED_OLD = 1, MERGED_NEW = 2, MERGED_ALL = MERGED_OLD | MERGED_NEW };

typedef int merged_visitor(void *context, const struct cells *cells, struct error *err);

/* Starts zeroed. */
struct merged_rows {
    const struct file_merge *merge;
    struct input *input;            /* NULL if there is no old file */
    struct file_schema file_schema; /* the old file's */
    uint64_t data_offset;
    struct names columns; /* the schema's, and then any that only the new rows have */
    uint32_t *places;     /* of each new column among those */
    bool is_matched;      /* in an upsert into a file that has columns */
    struct held_rows replacements, additions; /* then: as in enum match */
    struct cells cells;
    struct arena arena, scratch;
};

#define SCOPED_MERGED_ROWS __attribute__((cleanup(merged_rows_free))) struct merged_rows

int merged_rows_open(struct merged_rows *rows, const struct file_merge *merge, struct error *err);
/* With no visitor, only checks that the old rows can be read. */
int merged_rows_walk(struct merged_rows *rows, enum merged_part part, merged_visitor *visit,
                     void *context, struct error *err);
void merged_rows_free(struct merged_rows *rows);
