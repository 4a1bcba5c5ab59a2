/* What a table's definition says about how to read it. */
#include "formats/databases/sqlite/scan.h"

#include <stdlib.h>

static bool starts_with(const char *type, const char *word)
{
    return !strncasecmp(type, word, strlen(word));
}

static void declare(struct sqlite_column *column, const char *type)
{
    const char *comma = strchr(type, ',');
    unsigned long scale = comma ? strtoul(comma + 1, NULL, 10) : 0;
    if (starts_with(type, "BOOL")) {
        column->declared = DECLARED_BOOL;
    } else if (starts_with(type, "DATE") || starts_with(type, "TIMESTAMP")) {
        column->declared = DECLARED_TIME;
    } else if (starts_with(type, "JSON")) {
        column->declared = DECLARED_JSON;
    } else if ((starts_with(type, "DECIMAL") || starts_with(type, "NUMERIC")) && scale &&
               scale <= DECIMAL_MAX_SCALE) {
        column->declared = DECLARED_DECIMAL;
        column->scale = (uint32_t)scale;
    }
}

static int examine_columns(struct sqlite_table *table, sqlite3 *db, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    SCOPED_STATEMENT *all = NULL;
    buffer_printf(&sql, "SELECT * FROM ");
    sqlite_append_name(&sql, table->name);
    if (sql.failed)
        return error_no_memory(err);
    if (sqlite3_prepare_v2(db, sql.data, -1, &all, NULL) != SQLITE_OK)
        return sqlite_fail(db, table->label, err);
    table->width = (uint32_t)sqlite3_column_count(all);
    if (!(table->columns = ARENA_NEW(&table->arena, struct sqlite_column, table->width)))
        return error_no_memory(err);
    for (int i = 0; i < (int)table->width; i++) {
        const char *name = sqlite3_column_name(all, i), *type = sqlite3_column_decltype(all, i);
        if (!name || !(table->columns[i].name = arena_copy(&table->arena, text_of(name))))
            return error_no_memory(err);
        declare(&table->columns[i], type ? type : "");
    }
    return 0;
}

/* A column may have taken any of the rowid's names. */
static const char *free_rowid_name(const struct sqlite_table *table)
{
    static const char *const names[] = {"rowid", "_rowid_", "oid"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        bool taken = false;
        for (uint32_t column = 0; column < table->width; column++)
            taken |= !strcasecmp(table->columns[column].name, names[i]);
        if (!taken)
            return names[i];
    }
    return NULL;
}

static int find_rowid(const struct sqlite_table *table, sqlite3 *db, const char *function,
                      int64_t *out, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    buffer_printf(&sql, "SELECT %s(%s) FROM ", function, table->rowid);
    sqlite_append_name(&sql, table->name);
    if (sql.failed)
        return error_no_memory(err);
    return sqlite_ask(db, sql.data, out) ? 0 : sqlite_fail(db, table->label, err);
}

int sqlite_table_examine(struct sqlite_table *table, sqlite3 *db, bool has_rowid, struct error *err)
{
    if (examine_columns(table, db, err) < 0)
        return error_status(err);
    /* The rowid is selected beside the columns, and needs room among them. */
    if (has_rowid && (int)table->width < sqlite3_limit(db, SQLITE_LIMIT_COLUMN, -1))
        table->rowid = free_rowid_name(table);
    if (table->rowid && (find_rowid(table, db, "min", &table->least_rowid, err) < 0 ||
                         find_rowid(table, db, "max", &table->greatest_rowid, err) < 0))
        return error_status(err);
    return 0;
}
