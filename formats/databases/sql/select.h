/* The statement that reads one split of a table. */
#pragma once

#include "formats/databases/sql/snapshot.h"

/* Starts zeroed. */
struct sql_select {
    struct buffer text;
    struct buffer values;  /* const char *; ends with NULL */
    struct buffer columns; /* uint32_t: the column of each field */
    uint32_t clauses;
    bool is_empty; /* the split has no keys */
    bool counts;   /* no column is wanted, so its one field is the number of rows */
    struct arena arena;
};

#define SCOPED_SQL_SELECT __attribute__((cleanup(sql_select_free))) struct sql_select

int sql_select_build(struct sql_select *select, const struct sql_snapshot *snapshot,
                     const struct scan *scan);
/* Counts the rows that fail the condition, which is a >=. False if the server's would be looser. */
bool sql_select_count_failing(struct sql_select *select, const struct sql_driver *driver,
                              const struct sql_table *table, const struct condition *condition);
void sql_select_free(struct sql_select *select);

static inline bool split_is_whole(const struct split *split)
{
    return !split->begin && split->end == UINT64_MAX;
}
