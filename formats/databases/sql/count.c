#include "formats/databases/sql/count.h"

#include "formats/databases/sql/select.h"

#include <stdlib.h>

static int take_count(void *count, const struct text *fields, uint32_t width, struct error *err)
{
    *(int64_t *)count = strtoll(excerpt_of(fields[0]).text, NULL, 10);
    return 0;
}

static int count_on(struct sql_link *link, const struct sql_table *table, const char *column,
                    struct value value, int64_t *count, struct error *err)
{
    SCOPED_NAMES names = {0};
    SCOPED_SQL_SELECT select = {0};
    if (sql_table_column_names(table, &names, err) < 0)
        return error_status(err);
    int place = names_find(&names, text_of(column));
    struct condition reaches = {(uint32_t)place, PASSES_SAME | PASSES_GREATER, value};
    if (place < 0 || !sql_select_count_failing(&select, link->driver, table, &reaches))
        return 0;
    struct sql_statement statement = {select.text.data, BUFFER_ITEMS(&select.values, const char *),
                                      true, take_count, count};
    link->is_counting = true;
    int status = link->driver->run(link, &statement, err);
    link->is_counting = false;
    return status ?: 1;
}

int sql_count_below(struct source *source, const char *path, const char *column, struct value value,
                    int64_t *count, struct error *err)
{
    SCOPED_STREAM *stream = NULL;
    struct sql_link *link;
    if (sql_snapshot_new((struct sql_database *)source, path, &stream, err) < 0)
        return error_status(err);
    struct sql_snapshot *snapshot = (struct sql_snapshot *)stream;
    if (sql_snapshot_take(snapshot, &link, err) < 0)
        return error_status(err);
    int status = count_on(link, &snapshot->table, column, value, count, err);
    sql_snapshot_return(snapshot, link, err);
    return status;
}
