#include "formats/databases/sqlite/scan.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"
#include "engine/io/row_buffer.h"
#include "engine/values/binary.h"
#include "engine/values/number.h"
#include "formats/databases/sql/field.h"

#include <math.h>

#define OUT_OF_ORDER "the database is damaged: the table's rows are out of order"

/* A column that the query uses, and its place in the statement. */
struct wanted_column {
    uint32_t column;
    int place;
};

struct cursor {
    struct scan *scan;
    const struct sqlite_table *table;
    sqlite3_stmt *statement;
    struct buffer wanted;
    struct row_buffer rows;
    unsigned dialect;
    int64_t row; /* the latest rowid, or else its number from 1 */
};

static const struct sqlite_table *table_of(const struct input *input)
{
    return (const struct sqlite_table *)input_stream(input);
}

/* Everything that a scan relies on, so that it can tell whether the table was altered since. */
static void write_syntax(const struct sqlite_table *table, struct buffer *out)
{
    buffer_append_byte(out, (char)(table->rowid != NULL));
    for (const struct sqlite_column *column = table->columns;
         column < table->columns + table->width; column++)
        buffer_append(out, column->name, strlen(column->name) + 1);
}

static int probe(struct input *input, const struct read_options *options,
                 struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    const struct sqlite_table *table = table_of(input);
    for (uint32_t column = 0; column < table->width; column++) {
        struct value name = value_of_any_bytes(text_of(table->columns[column].name), 0,
                                               &file_schema->columns.arena);
        if (file_schema->columns.arena.failed)
            return error_no_memory(err);
        if (names_add(&file_schema->columns, value_bytes(name), err) < 0)
            return error_status(err);
    }
    buffer_fill(&file_schema->dialects, (char)dialect_of_late_column(options), table->width);
    write_syntax(table, &file_schema->syntax);
    file_schema->splittable = table->rowid != NULL;
    *offset = 0;
    return 0;
}

static void describe(const struct file_schema *file_schema, struct buffer *out)
{
    buffer_printf(out, "sqlite, %u columns, %s", names_count(&file_schema->columns),
                  file_schema->splittable ? "in ranges of rowids" : "in one pass");
}

/* The decimal that was meant, if the column's scale can tell it. */
static struct value decimal_of_real(double real, uint32_t scale)
{
    double power = (double)POWERS_OF_TEN[scale], units = nearbyint(real * power);
    return fabs(units) < 1e15 && units / power == real ? value_decimal((int64_t)units, scale)
                                                       : value_double(real);
}

static struct value value_of_integer(const struct sqlite_column *column, int64_t integer)
{
    int64_t units;
    if (column->declared == DECLARED_BOOL && (integer == 0 || integer == 1))
        return value_bool(integer);
    if (column->declared == DECLARED_DECIMAL &&
        !__builtin_mul_overflow(integer, POWERS_OF_TEN[column->scale], &units))
        return value_decimal(units, column->scale);
    return value_integer(integer);
}

static struct value value_of_text(struct cursor *cursor, const struct sqlite_column *column,
                                  sqlite3_value *stored)
{
    const char *data = (const char *)sqlite3_value_text(stored);
    struct text text = {data, (size_t)sqlite3_value_bytes(stored)};
    cursor->rows.arena.failed |= !data;
    if (!data)
        return value_missing();
    if (utf8_valid_prefix(text) != text.size)
        return (struct value){.type = VALUE_FAILED};
    enum value_type type = column->declared == DECLARED_TIME ? VALUE_TEXT : VALUE_STRING;
    struct value value =
        value_copy(value_of_bytes(type, text, cursor->dialect), &cursor->rows.arena);
    return column->declared == DECLARED_JSON ? sql_json_read(value, &cursor->rows.arena) : value;
}

static struct value value_of_stored(struct cursor *cursor, const struct sqlite_column *column,
                                    sqlite3_value *stored)
{
    switch (sqlite3_value_type(stored)) {
    case SQLITE_INTEGER:
        return value_of_integer(column, sqlite3_value_int64(stored));
    case SQLITE_FLOAT:
        return column->declared == DECLARED_DECIMAL
                   ? decimal_of_real(sqlite3_value_double(stored), column->scale)
                   : value_double(sqlite3_value_double(stored));
    case SQLITE_TEXT:
        return value_of_text(cursor, column, stored);
    case SQLITE_BLOB: {
        const char *data = sqlite3_value_blob(stored);
        return binary_value((struct text){data, (size_t)sqlite3_value_bytes(stored)},
                            &cursor->rows.arena);
    }
    default:
        return value_missing();
    }
}

static int reject_text(struct cursor *cursor, const struct sqlite_column *column)
{
    struct error reason = {0};
    error_record(&reason, EINVAL, "column \"%s\" holds text that is not UTF-8",
                 excerpt_of(text_of(column->name)).text);
    int status = row_buffer_emit(&cursor->rows, cursor->scan);
    return status
               ? status
               : cursor->scan->reject(cursor->scan, (uint64_t)cursor->row, reason.message, false);
}

static int take_row(struct cursor *cursor)
{
    struct value *cells = row_buffer_next(&cursor->rows);
    const struct wanted_column *wanted = BUFFER_ITEMS(&cursor->wanted, struct wanted_column);
    for (size_t left = BUFFER_COUNT(&cursor->wanted, struct wanted_column); left;
         left--, wanted++) {
        const struct sqlite_column *column = &cursor->table->columns[wanted->column];
        cells[wanted->column] =
            value_of_stored(cursor, column, sqlite3_column_value(cursor->statement, wanted->place));
        if (UNLIKELY(cells[wanted->column].type == VALUE_FAILED))
            return reject_text(cursor, column);
    }
    struct origin origin = {.offset = (uint64_t)cursor->row};
    return row_buffer_keep(&cursor->rows, origin) ? row_buffer_emit(&cursor->rows, cursor->scan)
                                                  : 0;
}

/* The least rowid of the range that starts at `offset`. */
static int128 rowid_at(const struct cursor *cursor, uint64_t offset)
{
    const struct sqlite_table *table = cursor->table;
    uint64_t size = input_file(cursor->scan->input)->identity.size;
    if (!offset || offset >= size)
        return offset ? (int128)INT64_MAX + 1 : INT64_MIN;
    int128 span = MAX((int128)table->greatest_rowid - table->least_rowid, 0);
    return table->least_rowid + span * offset / size;
}

/* A view's order may depend on which columns are selected, so all of them are. */
static int prepare(struct cursor *cursor, sqlite3 *db)
{
    const struct sqlite_table *table = cursor->table;
    struct scan *scan = cursor->scan;
    SCOPED_BUFFER sql = {0};
    buffer_printf(&sql, "SELECT %s", table->rowid ? table->rowid : "*");
    for (uint32_t column = 0, selected = 0; column < table->width; column++) {
        if (scan->wanted && !scan->wanted[column])
            continue;
        struct wanted_column wanted = {column, (int)(table->rowid ? ++selected : column)};
        buffer_append(&cursor->wanted, &wanted, sizeof wanted);
        if (table->rowid) {
            buffer_append_byte(&sql, ',');
            sqlite_append_name(&sql, table->columns[column].name);
        }
    }
    buffer_printf(&sql, " FROM ");
    sqlite_append_name(&sql, table->name);
    if (table->rowid)
        buffer_printf(&sql, " NOT INDEXED WHERE %s >= ? ORDER BY 1", table->rowid);
    if (sql.failed || cursor->wanted.failed)
        return error_no_memory(scan->err);
    if (sqlite3_prepare_v2(db, sql.data, -1, &cursor->statement, NULL) != SQLITE_OK)
        return sqlite_fail(db, table->label, scan->err);
    return row_buffer_init(&cursor->rows, table->width, scan->err);
}

static int refuse(struct cursor *cursor, const char *reason)
{
    int status = row_buffer_emit(&cursor->rows, cursor->scan);
    return status ? status : cursor->scan->refuse(cursor->scan, (uint64_t)cursor->row + 1, reason);
}

static int seek(struct cursor *cursor, int128 rowid)
{
    sqlite3_reset(cursor->statement);
    if (cursor->table->rowid)
        sqlite3_bind_int64(cursor->statement, 1, (int64_t)rowid);
    return sqlite3_step(cursor->statement);
}

/* In a damaged table, the next range may start elsewhere than this one stopped, and lose rows. */
static bool meets_next_range(struct cursor *cursor, int step, int128 end)
{
    return end > INT64_MAX ||
           (seek(cursor, end) == step &&
            (step == SQLITE_DONE || sqlite3_column_int64(cursor->statement, 0) == cursor->row));
}

static int read_rows(struct cursor *cursor, sqlite3 *db)
{
    const struct sqlite_table *table = cursor->table;
    int128 least = rowid_at(cursor, cursor->scan->split->begin);
    int128 end = rowid_at(cursor, cursor->scan->split->end);
    cursor->row = least > 0 ? (int64_t)least - 1 : 0;
    int step = seek(cursor, least);
    for (; step == SQLITE_ROW; step = sqlite3_step(cursor->statement)) {
        int64_t row = table->rowid ? sqlite3_column_int64(cursor->statement, 0) : cursor->row + 1;
        if (row < least)
            return refuse(cursor, OUT_OF_ORDER);
        cursor->row = row;
        least = (int128)row + 1;
        if (row >= end)
            break;
        int status = take_row(cursor);
        if (status)
            return status;
    }
    if ((step == SQLITE_ROW || step == SQLITE_DONE) && meets_next_range(cursor, step, end))
        return row_buffer_emit(&cursor->rows, cursor->scan);
    if (sqlite_errno(db) != EINVAL)
        return sqlite_fail(db, table->label, cursor->scan->err);
    if (step == SQLITE_ROW || step == SQLITE_DONE)
        return refuse(cursor, OUT_OF_ORDER);
    return refuse(cursor, step == SQLITE_TOOBIG ? TOO_LONG_RECORD : sqlite3_errmsg(db));
}

static int scan_table(struct scan *scan)
{
    const struct sqlite_table *table = table_of(scan->input);
    SCOPED_BUFFER syntax = {0};
    write_syntax(table, &syntax);
    if (syntax.failed)
        return error_no_memory(scan->err);
    if (!text_equal(buffer_text(&syntax), buffer_text(&scan->file_schema->syntax)))
        return error_set(scan->err, INPUT_CHANGED, "%s was altered while it was being read",
                         table->label);
    struct split *split = scan->split;
    split->stopped_at = MIN(split->end, input_file(scan->input)->identity.size);
    struct cursor cursor = {scan, table, .dialect = dialect_of_late_column(scan->options)};
    sqlite3 *db = snapshot_take(table->snapshot);
    int status = prepare(&cursor, db);
    if (status == 0)
        status = read_rows(&cursor, db);
    sqlite3_finalize(cursor.statement);
    snapshot_return(table->snapshot, db);
    buffer_free(&cursor.wanted);
    row_buffer_free(&cursor.rows);
    return snapshot_verify(table->snapshot, scan->err) < 0 ? error_status(scan->err) : status;
}

const struct format sqlite_format = {.name = "sqlite",
                                     .offset_unit = "row",
                                     .probe = probe,
                                     .describe = describe,
                                     .scan = scan_table};
