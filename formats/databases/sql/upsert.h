/* An upsert loads a temporary table, and merges that in. The table needs no index for it. */
#pragma once

#include "formats/databases/sql/link.h"

/* Makes the temporary table with the load's columns, and points the load at it. */
int sql_upsert_begin(struct sql_link *link, struct sql_load *load, struct error *err);
int sql_upsert_merge(struct sql_link *link, const struct sql_load *load,
                     const struct sql_table *target, struct error *err);
/* Adds the staged rows of `from`, which is a FROM clause that calls them s. */
int sql_insert_staged(struct sql_link *link, const struct sql_load *load,
                      const struct sql_table *target, const char *from, struct error *err);

enum sql_columns {
    SQL_KEYS = 1,
    SQL_FIXED = 2, /* not keys, and no UPDATE may set them */
    SQL_OTHERS = 4,
    SQL_ALL = SQL_KEYS | SQL_FIXED | SQL_OTHERS,
    SQL_PARTITIONS = 8, /* each of which is among the others too */
};

/* Appends `pattern` for each of those columns, with its name for each @. Returns how many. */
uint32_t sql_append_columns(struct buffer *sql, const struct sql_driver *driver,
                            const struct sql_load *load, enum sql_columns which,
                            const char *pattern, const char *separator);
/* Appends an INSERT of the load's columns, up to where its rows are given. */
void sql_append_insert(struct buffer *sql, const struct sql_driver *driver,
                       const struct sql_load *load, const char *table);
/* Appends the VALUES of so many rows, with a ? for each value. Leaves a NUL just past the end. */
void sql_append_placeholders(struct buffer *sql, uint32_t width, uint32_t rows);
