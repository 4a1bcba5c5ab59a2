/* A source as one table: the head of each file read, some files ruled out, and columns united. */
#pragma once

#include "engine/exec/core/context.h"
#include "engine/exec/scan/column_map.h"
#include "engine/query/listing.h"
#include "engine/query/plan.h"

enum verdict { FILE_READ, FILE_OUT_BY_PATH, FILE_OUT_BY_HEADER };

/* What a file is being read through for, before there is a plan. */
enum survey { SURVEY_NONE, SURVEY_NAMES, SURVEY_MARKERS };

struct table_file {
    struct input_file *input;
    struct column_map *column_map; /* NULL if its path ruled it out unopened */
    const char *dialects;          /* a byte for each of its columns */
    uint64_t data_offset;
    uint32_t number; /* for origins */
    enum verdict verdict;
    enum survey survey;
    _Atomic uint64_t grew_from; /* a fingerprint that it is known to have had, or 0 */
};

/* What a source's earlier rows have settled, where only those after them are read. */
struct precedent {
    struct names columns; /* which it has first, whatever its files now have */
    int first_month;
};

/* Starts zeroed, but for the first three. */
struct table {
    const struct query *query;
    bool only_counts; /* the result's columns do not matter */
    /* Set just if earlier rows have been read. Its files are then views, and are not cached. */
    const struct precedent *precedent;
    struct table_file *files;
    uint32_t count;
    struct source_columns columns;
    uint32_t path_slot; /* of _file; NO_SLOT if a file has a column of that name */
    struct key_table partition_keys;
    struct buffer partition_slots; /* uint32_t, for each of those keys */
    struct key_table encoded_maps;
    struct buffer column_maps; /* struct column_map *, for each of those */
    struct key_table dialects;
    struct buffer watched; /* struct text: as in struct scan */
    struct arena arena;
};

#define NO_SLOT UINT32_MAX

/* With `thorough`, files that their paths rule out are opened too, to learn their columns. */
int table_make(struct context *context, const struct listing *listing, bool thorough,
               struct table *table, struct error *err);
void table_free(struct table *table);
/* Adds what the table shows. */
int precedent_learn(struct precedent *precedent, const struct table *table, struct error *err);

static inline bool table_needs_head(const struct table_file *file, bool thorough)
{
    return !file->column_map && (thorough || file->verdict == FILE_READ);
}

static inline struct text table_file_dialects(const struct table_file *file)
{
    return (struct text){file->dialects, file->column_map ? file->column_map->width : 0};
}

static inline int table_file_view(const struct table_file *file, struct schema_view *view,
                                  struct error *err)
{
    return schema_view_open(view, file->column_map, file->dialects, err);
}

/* Reads those heads, in parallel. */
int table_probe(struct context *context, struct table *table, bool thorough, struct error *err);
/* Has the files of each format read in one way. Returns 1 if that takes the heads of them all. */
int table_agree(struct context *context, struct table *table, bool has_all_heads,
                struct error *err);
int table_set_file_schema(struct table *table, struct table_file *file,
                          const struct file_schema *file_schema, struct error *err);
int table_set_encoded_file_schema(struct table *table, struct table_file *file,
                                  struct text encoded_map, struct text dialects, struct error *err);
/* Completes the columns of the files whose heads may not show all that the query needs. */
int table_discover(struct context *context, struct table *table, struct error *err);
/* Settles, from all their rows, in which columns of the files markers are missing. */
int table_check_markers(struct context *context, struct table *table, struct error *err);
/* Whether the query's first filters could be true for a file, given its path and any column map. */
int table_may_match(const struct query *query, const struct table_file *file, struct error *err);
