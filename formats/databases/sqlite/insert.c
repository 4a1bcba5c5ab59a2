#include "formats/databases/sqlite/insert.h"

#include "engine/values/encoding.h"

#include <stdlib.h>

/* More rows than this in one statement gain nothing. */
enum { ROWS_PER_STATEMENT = 50 };

struct sqlite_inserter {
    sqlite3 *db;
    const char *label;
    sqlite3_stmt *one, *many;
    uint32_t width, rows_in_many;
    struct value values[]; /* of the rows for one run of `many` */
};

static int prepare(struct sqlite_inserter *inserter, struct text head, uint32_t rows,
                   sqlite3_stmt **out, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    buffer_append_text(&sql, head);
    for (uint32_t at = 0; at < rows * inserter->width; at++)
        buffer_append_text(&sql, text_of(at % inserter->width ? ",?" : at ? "),(?" : "(?"));
    buffer_printf(&sql, ")");
    if (sql.failed)
        return error_no_memory(err);
    if (sqlite3_prepare_v2(inserter->db, sql.data, -1, out, NULL) != SQLITE_OK)
        return sqlite_fail(inserter->db, inserter->label, err);
    return 0;
}

int sqlite_inserter_open(sqlite3 *db, const char *table, const char *const *names, uint32_t width,
                         const char *label, struct sqlite_inserter **out, struct error *err)
{
    if (!width)
        return error_set(err, EINVAL, "%s: a table needs at least one column", label);
    uint32_t variables = (uint32_t)sqlite3_limit(db, SQLITE_LIMIT_VARIABLE_NUMBER, -1);
    uint32_t rows = MAX(1, MIN(ROWS_PER_STATEMENT, MIN(variables, 4096) / width));
    SCOPED_BUFFER head = {0};
    buffer_printf(&head, "INSERT INTO ");
    sqlite_append_name(&head, table);
    for (uint32_t column = 0; column < width; column++) {
        buffer_append_byte(&head, column ? ',' : '(');
        sqlite_append_name(&head, names[column]);
    }
    buffer_printf(&head, ") VALUES ");
    struct sqlite_inserter *inserter =
        head.failed ? NULL : malloc(sizeof *inserter + sizeof(struct value) * rows * width);
    if (!inserter)
        return error_no_memory(err);
    *inserter =
        (struct sqlite_inserter){.db = db, .label = label, .width = width, .rows_in_many = rows};
    if (prepare(inserter, buffer_text(&head), 1, &inserter->one, err) < 0 ||
        prepare(inserter, buffer_text(&head), rows, &inserter->many, err) < 0) {
        sqlite_inserter_close(inserter);
        return error_status(err);
    }
    *out = inserter;
    return 0;
}

static int bind_value(sqlite3_stmt *statement, int place, struct value value)
{
    switch (value.type) {
    case VALUE_DECIMAL:
        return sqlite3_bind_int64(statement, place, value.units);
    case VALUE_DOUBLE:
        return sqlite3_bind_double(statement, place, value.real);
    case VALUE_STRING:
        return sqlite3_bind_text(statement, place, value.data, (int)value.size, SQLITE_STATIC);
    case VALUE_BYTES:
        return sqlite3_bind_blob(statement, place, value.data, (int)value.size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, place);
    }
}

static int run(const struct sqlite_inserter *inserter, sqlite3_stmt *statement,
               const struct value *values, uint32_t count, struct error *err)
{
    for (uint32_t at = 0; at < count; at++)
        if (bind_value(statement, (int)at + 1, values[at]) != SQLITE_OK)
            return sqlite_fail(inserter->db, inserter->label, err);
    int status = sqlite3_step(statement) == SQLITE_DONE
                     ? 0
                     : sqlite_fail(inserter->db, inserter->label, err);
    sqlite3_reset(statement);
    return status;
}

int sqlite_inserter_add(struct sqlite_inserter *inserter, struct text part, struct error *err)
{
    uint32_t width = inserter->width, held = 0;
    for (const char *from = part.data; from < part.data + part.size;) {
        inserter->values[held++] = value_decode(&from);
        if (held < inserter->rows_in_many * width)
            continue;
        if (run(inserter, inserter->many, inserter->values, held, err) < 0)
            return error_status(err);
        held = 0;
    }
    for (uint32_t at = 0; at < held; at += width)
        if (run(inserter, inserter->one, inserter->values + at, width, err) < 0)
            return error_status(err);
    return 0;
}

void sqlite_inserter_close(struct sqlite_inserter *inserter)
{
    if (!inserter)
        return;
    sqlite3_finalize(inserter->one);
    sqlite3_finalize(inserter->many);
    free(inserter);
}
