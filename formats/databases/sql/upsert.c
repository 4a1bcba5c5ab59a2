#include "formats/databases/sql/upsert.h"

uint32_t sql_append_columns(struct buffer *sql, const struct sql_driver *driver,
                            const struct sql_load *load, enum sql_columns which,
                            const char *pattern, const char *separator)
{
    uint32_t count = 0;
    for (const struct sql_column *column = load->columns; column < load->columns + load->width;
         column++) {
        if (!(which & (column->is_key ? SQL_KEYS : SQL_OTHERS)))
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

int sql_upsert_begin(struct sql_link *link, struct sql_load *load, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    buffer_printf(&sql, "CREATE TEMPORARY TABLE " SQL_STAGED);
    if (link->driver->writer->index_keys)
        link->driver->writer->index_keys(load, &sql);
    buffer_printf(&sql, " AS SELECT ");
    sql_append_columns(&sql, link->driver, load, SQL_ALL, "@", ",");
    buffer_printf(&sql, " FROM %s LIMIT 0", load->quoted);
    load->quoted = load->name = SQL_STAGED;
    return sql_run_built(link, &sql, err);
}

/* Keys whose text differs may still be one key to the table, as 1 and 01 or "a" and "A". */
static int check_repeats(struct sql_link *link, const struct sql_load *load, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    SCOPED_SQL_ANSWER answer = {0};
    buffer_printf(&sql, "SELECT ");
    sql_append_columns(&sql, link->driver, load, SQL_KEYS, "@", ",");
    buffer_printf(&sql, " FROM " SQL_STAGED " GROUP BY ");
    sql_append_columns(&sql, link->driver, load, SQL_KEYS, "@", ",");
    buffer_printf(&sql, " HAVING count(*) > 1 LIMIT 1");
    if (buffer_check(&sql, err) < 0 || sql_ask(link, sql.data, NULL, &answer, err) < 0)
        return error_status(err);
    if (!answer.rows)
        return 0;
    const char *key = sql_answer_row(&answer, 0)[0];
    return error_set(err, EINVAL, "%s: the key \"%s\" repeats, as the table compares keys",
                     link->settings->name, excerpt_of(text_of(key ? key : "")).text);
}

static void append_match(struct buffer *sql, const struct sql_link *link,
                         const struct sql_load *load)
{
    sql_append_columns(sql, link->driver, load, SQL_KEYS, "t.@ = s.@", " AND ");
}

static int update_matches(struct sql_link *link, const struct sql_load *load, const char *target,
                          struct error *err)
{
    SCOPED_BUFFER sql = {0};
    bool joins = link->driver->writer->index_keys;
    buffer_printf(&sql, "UPDATE %s AS t%s SET ", target, joins ? ", " SQL_STAGED " AS s" : "");
    if (!sql_append_columns(&sql, link->driver, load, SQL_OTHERS, joins ? "t.@ = s.@" : "@ = s.@",
                            ","))
        return 0;
    buffer_printf(&sql, "%s WHERE ", joins ? "" : " FROM " SQL_STAGED " AS s");
    append_match(&sql, link, load);
    return sql_run_built(link, &sql, err);
}

static int insert_others(struct sql_link *link, const struct sql_load *load, const char *target,
                         struct error *err)
{
    SCOPED_BUFFER sql = {0};
    /* Only an inner join can use the staged rows' index. */
    bool deletes_first = link->driver->writer->index_keys;
    if (deletes_first) {
        buffer_printf(&sql, "DELETE s FROM " SQL_STAGED " AS s, %s AS t WHERE ", target);
        append_match(&sql, link, load);
        if (sql_run_built(link, &sql, err) < 0)
            return error_status(err);
    }
    buffer_printf(&sql, "INSERT INTO %s (", target);
    sql_append_columns(&sql, link->driver, load, SQL_ALL, "@", ",");
    buffer_printf(&sql, ") SELECT ");
    sql_append_columns(&sql, link->driver, load, SQL_ALL, "s.@", ",");
    buffer_printf(&sql, " FROM " SQL_STAGED " AS s");
    if (!deletes_first) {
        buffer_printf(&sql, " LEFT JOIN %s AS t ON ", target);
        append_match(&sql, link, load);
        buffer_printf(&sql, " WHERE ");
        sql_append_columns(&sql, link->driver, load, SQL_KEYS, "t.@ IS NULL", " AND ");
    }
    return sql_run_built(link, &sql, err);
}

int sql_upsert_merge(struct sql_link *link, const struct sql_load *load, const char *target,
                     struct error *err)
{
    if ((!link->driver->writer->index_keys && sql_run(link, "ANALYZE " SQL_STAGED, err) < 0) ||
        check_repeats(link, load, err) < 0 || update_matches(link, load, target, err) < 0)
        return error_status(err);
    return insert_others(link, load, target, err);
}
