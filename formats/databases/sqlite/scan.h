/* Reads the rows of one table or view. */
#pragma once

#include "engine/io/format.h"
#include "formats/databases/sqlite/snapshot.h"

/* What a column's declared type adds to the way that its values are stored. */
struct sqlite_column {
    const char *name;
    enum { DECLARED_PLAIN, DECLARED_BOOL, DECLARED_TIME, DECLARED_JSON, DECLARED_DECIMAL } declared;
    uint32_t scale;
};

/* The stream of an entry. It does not change once it is open. */
struct sqlite_table {
    struct stream base;
    struct snapshot *snapshot;
    struct arena arena;
    const char *label, *name;
    struct sqlite_column *columns;
    uint32_t width;
    const char *rowid; /* a name that reaches it; NULL if there is none */
    int64_t least_rowid, greatest_rowid;
};

extern const struct format sqlite_format;

/* Fills in the columns and the rowids of the table that `name` gives. */
int sqlite_table_examine(struct sqlite_table *table, sqlite3 *db, bool has_rowid,
                         struct error *err);
