#include "formats/databases/sql/replace.h"

#include "formats/databases/sql/upsert.h"

#define VALUES SQL_OWN_PREFIX "values"

int sql_refuse_cascades(struct sql_link *link, const struct sql_table *table, const char *cascades,
                        struct error *err)
{
    SCOPED_SQL_ANSWER dependents = {0};
    int found = sql_ask(link, cascades, SQL_VALUES(table->own_name), &dependents, err);
    if (found <= 0)
        return found;
    return error_set(err, EINVAL,
                     "replacing the rows of %s would change those of %s, by a foreign key; "
                     "say mode = upsert",
                     table->label, sql_answer_row(&dependents, 0)[0]);
}

/* DELETE, as against TRUNCATE, lets readers go on seeing the old rows. The stage may be one. */
int sql_delete_rows(struct sql_link *link, const struct sql_table *table, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    buffer_printf(&sql, "DELETE FROM %s%s", table->quoted, table->replaced ?: "");
    if (sql_run_built(link, &sql, err) < 0)
        return error_status(err);
    if (!table->may_skip_rows)
        return 0;
    buffer_printf(&sql, "SELECT 1 FROM %s%s LIMIT 1", table->quoted, table->replaced ?: "");
    int left = sql_ask_built(link, &sql, NULL, err);
    return left > 0 ? sql_refuse_skipped(table, "deleted", err) : left;
}

static void match_equal(struct sql_link *link, const struct sql_load *load, struct buffer *out)
{
    buffer_printf(out, " WHERE (");
    sql_append_columns(out, link->driver, load, SQL_PARTITIONS, "@", ",");
    buffer_printf(out, ") IN (SELECT * FROM (SELECT DISTINCT ");
    sql_append_columns(out, link->driver, load, SQL_PARTITIONS, "@", ",");
    buffer_printf(out, " FROM " SQL_STAGED ") " VALUES ")");
}

static void match_missing_too(struct sql_link *link, const struct sql_load *load,
                              struct sql_table *table, struct buffer *out)
{
    buffer_printf(out, " WHERE EXISTS (SELECT 1 FROM (SELECT DISTINCT ");
    sql_append_columns(out, link->driver, load, SQL_PARTITIONS, "@", ",");
    buffer_printf(out, " FROM " SQL_STAGED ") " VALUES);
    for (uint32_t i = 0, count = 0; i < load->width; i++) {
        const char *name = sql_quoted(link->driver, load->columns[i].name, &table->arena);
        if (name && load->columns[i].is_partition)
            buffer_printf(
                out, " %s (%s.%s = " VALUES ".%s OR %s.%s IS NULL AND " VALUES ".%s IS NULL)",
                count++ ? "AND" : "WHERE", table->quoted, name, name, table->quoted, name, name);
    }
    buffer_printf(out, ")");
}

/* A server joins well only on plain equality, so missing values are matched only if present. */
int sql_replace_partitions(struct sql_link *link, const struct sql_load *load,
                           struct sql_table *table, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    buffer_printf(&sql, "SELECT 1 FROM " SQL_STAGED " WHERE ");
    sql_append_columns(&sql, link->driver, load, SQL_PARTITIONS, "@ IS NULL", " OR ");
    buffer_printf(&sql, " LIMIT 1");
    int has_missing = sql_ask_built(link, &sql, NULL, err);
    if (has_missing < 0)
        return has_missing;
    if (has_missing)
        match_missing_too(link, load, table, &sql);
    else
        match_equal(link, load, &sql);
    table->replaced = arena_copy(&table->arena, buffer_text(&sql));
    if (sql.failed || table->arena.failed)
        return error_no_memory(err);
    return link->driver->writer->replace_begin(link, table, err)
               ?: sql_insert_staged(link, load, table, " FROM " SQL_STAGED " AS s", err);
}
