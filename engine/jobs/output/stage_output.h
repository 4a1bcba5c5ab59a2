/* What one run of a stage makes, in a folder that nothing refers to until it is whole. */
#pragma once

#include "engine/jobs/state/rows_file.h"
#include "engine/jobs/state/state.h"

struct product {
    struct stage_run *stage;
    struct id id;
    struct path folder;
    /* Starts zeroed from here. */
    struct buffer parts; /* const char *: each {name}, for a stage with `each` */
    struct arena arena;
    int64_t rows;
};

#define SCOPED_PRODUCT __attribute__((cleanup(product_free))) struct product

struct product product_of(struct stage_run *stage, struct id id);
/* Makes the rows and the outputs, and syncs them. */
int product_make(struct product *product, struct error *err);
/* Finds the parts, and counts the rows. product_make() does so too. */
int product_survey(struct product *product, struct error *err);
/* Removes what only the making and the write needed. */
void product_trim(const struct product *product);
void product_free(struct product *product);

/* The rest take a part's name, or NULL for all the rows. */
/* Where a query finds them. */
struct path product_source(const struct product *product, const char *part);
int product_trailer(const struct product *product, const char *part, struct rows_trailer *out,
                    struct error *err);
/* Loads the .avsc for them, or leaves the buffer's data NULL if there is none. */
int product_schema(const struct product *product, const char *part, struct buffer *out,
                   struct error *err);

/* split.c: makes a part for each value of the `each` column. */
int product_split(struct product *product, struct error *err);
/* Appends text as one safe file name. Different texts give different names. */
void part_name_append(struct buffer *name, struct text text);

/* deliver.c: writes the rows to `into`, unless that has been done. */
int product_deliver(struct product *product, struct error *err);
/* Whether any of its writes has been committed in this round. */
int product_is_partly_delivered(struct product *product, struct error *err);
