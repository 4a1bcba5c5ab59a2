#include "formats/databases/sql/upsert.h"

#include <stdlib.h>

uint32_t sql_append_columns(struct buffer *sql, const struct sql_driver *driver,
                            const struct sql_load *load, enum sql_columns which,
                            const char *pattern, const char *separator)
{
    uint32_t count = 0;
    for (const struct sql_column *column = load->columns; column < load->columns + load->width;
         column++) {
        unsigned own = column->is_key ? SQL_KEYS : column->is_fixed ? SQL_FIXED : SQL_OTHERS;
        if (!(which & (own | (column->is_partition ? SQL_PARTITIONS : 0))))
            continue;
        buffer_printf(sql, "%s", count++ ? separator : "");
        for (const char *at = pattern; *at; at++) {
            if (*at == '@')
                sql_append_name(sql, driver, column->name);
            else
                buffer_printf(sql, "%c", *at);
        }
    }
    return count;
}

void sql_append_insert(struct buffer *sql, const struct sql_driver *driver,
                       const struct sql_load *load, const char *table)
{
    buffer_printf(sql, "INSERT%s INTO %s (", load->on_conflict ? load->on_conflict : "", table);
    sql_append_columns(sql, driver, load, SQL_ALL, "@", ",");
    buffer_printf(sql, ")");
}

void sql_append_placeholders(struct buffer *sql, uint32_t width, uint32_t rows)
{
    buffer_printf(sql, " VALUES ");
    for (uint32_t at = 0; at < rows * width; at++)
        buffer_append_text(sql, text_of(at % width ? ",?" : at ? "),(?" : "(?"));
    buffer_printf(sql, ")");
}

int sql_upsert_begin(struct sql_link *link, struct sql_load *load, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    buffer_printf(&sql, "CREATE TEMPORARY TABLE " SQL_STAGED);
    if (link->driver->writer->index_keys)
        link->driver->writer->index_keys(load, &sql);
    buffer_printf(&sql, "%s AS SELECT ", link->driver->writer->staged_options);
    sql_append_columns(&sql, link->driver, load, SQL_ALL, "@", ",");
    buffer_printf(&sql, " FROM %s LIMIT 0", load->quoted);
    load->quoted = SQL_STAGED;
    return sql_run_built(link, &sql, err);
}

/* Keys whose text differs may still be one key to the table, as 1 and 01 or "a" and "A". */
static int check_repeats(struct sql_link *link, const struct sql_load *load,
                         const struct sql_table *target, struct error *err)
{
    SCOPED_BUFFER keys = {0};
    SCOPED_BUFFER sql = {0};
    SCOPED_SQL_ANSWER answer = {0};
    sql_append_columns(&keys, link->driver, load, SQL_KEYS, "@", ",");
    if (keys.failed)
        return error_no_memory(err);
    buffer_printf(&sql, "SELECT %s FROM ", keys.data);
    if (link->driver->writer->staging_drops_collations)
        buffer_printf(&sql, "(SELECT %s FROM %s WHERE 0 UNION ALL SELECT %s FROM " SQL_STAGED ")",
                      keys.data, target->quoted, keys.data);
    else
        buffer_printf(&sql, SQL_STAGED);
    buffer_printf(&sql, " GROUP BY %s HAVING count(*) > 1 LIMIT 1", keys.data);
    int found = sql_ask_built(link, &sql, &answer, err);
    if (found <= 0)
        return found;
    const char *key = sql_answer_row(&answer, 0)[0];
    return error_set(err, EINVAL, "%s: the key \"%s\" repeats, as the table compares keys",
                     link->settings->name, excerpt_of(text_of(key ? key : "")).text);
}

static void append_match(struct buffer *sql, const struct sql_link *link,
                         const struct sql_load *load)
{
    sql_append_columns(sql, link->driver, load, SQL_KEYS, "t.@ = s.@", " AND ");
}

static int64_t count_rows(struct sql_link *link, struct buffer *sql, struct error *err)
{
    SCOPED_SQL_ANSWER answer = {0};
    int found = sql_ask_built(link, sql, &answer, err);
    return found <= 0 ? found : strtoll(sql_answer_row(&answer, 0)[0], NULL, 10);
}

/* The table's rows that have a staged row's key, and another value in one of these columns. */
static int64_t count_differing(struct sql_link *link, const struct sql_load *load,
                               const struct sql_table *target, enum sql_columns which,
                               struct error *err)
{
    SCOPED_BUFFER sql = {0};
    buffer_printf(&sql, "SELECT count(*) FROM %s AS t, " SQL_STAGED " AS s WHERE ", target->quoted);
    append_match(&sql, link, load);
    buffer_printf(&sql, " AND (");
    /* As text, since some types have no equality. */
    if (!sql_append_columns(&sql, link->driver, load, which,
                            "CAST(t.@ AS text) IS DISTINCT FROM CAST(s.@ AS text)", " OR "))
        return 0;
    buffer_printf(&sql, ")");
    return count_rows(link, &sql, err);
}

static int check_fixed(struct sql_link *link, const struct sql_load *load,
                       const struct sql_table *target, struct error *err)
{
    int64_t differing = count_differing(link, load, target, SQL_FIXED, err);
    if (differing <= 0)
        return (int)differing;
    return error_set(err, EINVAL,
                     "the rows would change an identity column of %s that is always generated; "
                     "drop: that column, or make it the key",
                     target->label);
}

static int update_matches(struct sql_link *link, const struct sql_load *load,
                          const struct sql_table *target, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    bool joins = link->driver->writer->index_keys;
    buffer_printf(&sql, "UPDATE%s %s AS t%s SET ", target->on_conflict ? target->on_conflict : "",
                  target->quoted, joins ? ", " SQL_STAGED " AS s" : "");
    if (!sql_append_columns(&sql, link->driver, load, SQL_OTHERS, joins ? "t.@ = s.@" : "@ = s.@",
                            ","))
        return 0;
    buffer_printf(&sql, "%s WHERE ", joins ? "" : " FROM " SQL_STAGED " AS s");
    append_match(&sql, link, load);
    int64_t due = target->may_skip_rows ? count_differing(link, load, target, SQL_OTHERS, err) : 0;
    if (due < 0 || sql_run_built(link, &sql, err) < 0)
        return error_status(err);
    return link->changed_rows < (uint64_t)due ? sql_refuse_skipped(target, "updated", err) : 0;
}

/* Appends the FROM of the staged rows whose keys the table lacks. */
static int find_others(struct sql_link *link, const struct sql_load *load,
                       const struct sql_table *target, struct buffer *from, struct error *err)
{
    buffer_printf(from, " FROM " SQL_STAGED " AS s");
    /* Only an inner join can use the staged rows' index. */
    if (link->driver->writer->index_keys) {
        SCOPED_BUFFER sql = {0};
        buffer_printf(&sql, "DELETE s FROM " SQL_STAGED " AS s, %s AS t WHERE ", target->quoted);
        append_match(&sql, link, load);
        return from->failed ? error_no_memory(err) : sql_run_built(link, &sql, err);
    }
    buffer_printf(from, " LEFT JOIN %s AS t ON ", target->quoted);
    append_match(from, link, load);
    buffer_printf(from, " WHERE ");
    sql_append_columns(from, link->driver, load, SQL_KEYS, "t.@ IS NULL", " AND ");
    return buffer_check(from, err);
}

int sql_insert_staged(struct sql_link *link, const struct sql_load *load,
                      const struct sql_table *target, const char *from, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    int64_t due = 0, arrivals = sql_count_arrivals(link, target, err);
    if (arrivals < 0)
        return error_status(err);
    if (target->may_skip_rows) {
        buffer_printf(&sql, "SELECT count(*)%s", from);
        due = count_rows(link, &sql, err);
    }
    sql_append_insert(&sql, link->driver, load, target->quoted);
    buffer_printf(&sql, "%s SELECT ", link->driver->writer->insert_options);
    sql_append_columns(&sql, link->driver, load, SQL_ALL, "s.@", ",");
    buffer_printf(&sql, "%s", from);
    if (due < 0 || sql_run_built(link, &sql, err) < 0)
        return error_status(err);
    return sql_check_added(link, target, (uint64_t)due, link->changed_rows, arrivals, err);
}

int sql_upsert_merge(struct sql_link *link, const struct sql_load *load,
                     const struct sql_table *target, struct error *err)
{
    SCOPED_BUFFER from = {0};
    if ((!link->driver->writer->index_keys && sql_run(link, "ANALYZE " SQL_STAGED, err) < 0) ||
        check_repeats(link, load, target, err) < 0 || check_fixed(link, load, target, err) < 0 ||
        update_matches(link, load, target, err) < 0 ||
        find_others(link, load, target, &from, err) < 0)
        return error_status(err);
    return sql_insert_staged(link, load, target, from.data, err);
}
