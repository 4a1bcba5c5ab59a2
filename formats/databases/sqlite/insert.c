#include "formats/databases/sqlite/insert.h"

#include "engine/values/encoding.h"
#include "formats/databases/sql/upsert.h"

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
    sql_append_placeholders(&sql, inserter->width, rows);
    if (sql.failed)
        return error_no_memory(err);
    if (sqlite3_prepare_v2(inserter->db, sql.data, -1, out, NULL) != SQLITE_OK)
        return sqlite_fail(inserter->db, inserter->label, err);
    return 0;
}

int sqlite_inserter_open(sqlite3 *db, const struct sql_link *link, struct sql_load *load,
                         struct error *err)
{
    uint32_t width = load->width;
    uint32_t variables = (uint32_t)sqlite3_limit(db, SQLITE_LIMIT_VARIABLE_NUMBER, -1);
    uint32_t rows = MAX(1, MIN(ROWS_PER_STATEMENT, MIN(variables, 4096) / width));
    SCOPED_BUFFER head = {0};
    sql_append_insert(&head, link->driver, load, load->quoted);
    struct sqlite_inserter *inserter = load->state =
        head.failed ? NULL : malloc(sizeof *inserter + sizeof(struct value) * rows * width);
    if (!inserter)
        return error_no_memory(err);
    *inserter = (struct sqlite_inserter){
        .db = db, .label = link->settings->name, .width = width, .rows_in_many = rows};
    if (prepare(inserter, buffer_text(&head), 1, &inserter->one, err) < 0)
        return error_status(err);
    return prepare(inserter, buffer_text(&head), rows, &inserter->many, err);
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

static int run(struct sql_load *load, sqlite3_stmt *statement, const struct value *values,
               uint32_t count, struct error *err)
{
    const struct sqlite_inserter *inserter = load->state;
    for (uint32_t at = 0; at < count; at++)
        if (bind_value(statement, (int)at + 1, values[at]) != SQLITE_OK)
            return sqlite_fail(inserter->db, inserter->label, err);
    int status = sqlite3_step(statement) == SQLITE_DONE
                     ? 0
                     : sqlite_fail(inserter->db, inserter->label, err);
    sqlite3_reset(statement);
    load->sent += count / inserter->width;
    load->stored += (uint64_t)sqlite3_changes(inserter->db);
    return status;
}

int sqlite_load_part(struct sql_link *link, struct sql_load *load, struct text part,
                     struct error *err)
{
    struct sqlite_inserter *inserter = load->state;
    uint32_t width = inserter->width, held = 0;
    for (const char *from = part.data; from < part.data + part.size;) {
        inserter->values[held++] = value_decode(&from);
        if (held < inserter->rows_in_many * width)
            continue;
        if (run(load, inserter->many, inserter->values, held, err) < 0)
            return error_status(err);
        held = 0;
    }
    for (uint32_t at = 0; at < held; at += width)
        if (run(load, inserter->one, inserter->values + at, width, err) < 0)
            return error_status(err);
    return 0;
}

void sqlite_load_free(struct sql_load *load)
{
    struct sqlite_inserter *inserter = load->state;
    if (!inserter)
        return;
    sqlite3_finalize(inserter->one);
    sqlite3_finalize(inserter->many);
    free(inserter);
}
