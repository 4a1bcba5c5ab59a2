#include "formats/databases/sql/scan.h"

#include "engine/base/waiting.h"
#include "engine/io/row_buffer.h"
#include "formats/databases/sql/field.h"
#include "formats/databases/sql/select.h"

enum { ROW_NUMBER_BITS = 20, DRAINED_BETWEEN_CHECKS = 4096 };

struct cursor {
    struct scan *scan;
    const struct sql_snapshot *snapshot;
    const struct sql_select *select;
    struct row_buffer rows;
    uint64_t offset; /* of the latest row */
    int outcome;     /* once not 0, the engine wants no more */
};

static struct sql_snapshot *snapshot_of(const struct input *input)
{
    return (struct sql_snapshot *)input_stream(input);
}

/* All that a scan relies on, so that it can tell whether the table has been altered. */
static void write_syntax(const struct sql_table *table, struct buffer *out)
{
    buffer_append_byte(out, (char)(table->range_key != NULL));
    for (uint32_t column = 0; column < table->width; column++)
        buffer_append(out, table->columns[column].name, strlen(table->columns[column].name) + 1);
}

static int probe(struct input *input, const struct read_options *options,
                 struct file_schema *file_schema, uint64_t *offset, struct error *err)
{
    const struct sql_table *table = &snapshot_of(input)->table;
    if (sql_snapshot_describe(snapshot_of(input), err) < 0)
        return error_status(err);
    if (sql_table_column_names(table, &file_schema->columns, err) < 0)
        return error_status(err);
    buffer_fill(&file_schema->dialects, (char)dialect_of_late_column(options), table->width);
    write_syntax(table, &file_schema->syntax);
    file_schema->splittable = table->range_key;
    *offset = 0;
    return 0;
}

static void describe(const struct file_schema *file_schema, struct buffer *out)
{
    buffer_printf(out, "a server's table, %u columns, %s", names_count(&file_schema->columns),
                  file_schema->splittable ? "in ranges of one snapshot" : "in one pass");
}

static int flush(struct cursor *cursor)
{
    struct scan *scan = cursor->scan;
    int status = row_buffer_emit(&cursor->rows, scan);
    return status ? status : cancel_is_requested() ? error_cancelled(scan->err) : 0;
}

static int keep_row(struct cursor *cursor)
{
    return row_buffer_keep(&cursor->rows, (struct origin){.offset = cursor->offset}) ? flush(cursor)
                                                                                     : 0;
}

static int reject(struct cursor *cursor, const struct sql_column *column, struct value failure)
{
    struct error reason = {0};
    error_record(&reason, EINVAL, "column \"%s\": %s", excerpt_of(text_of(column->name)).text,
                 failure.data);
    int status = flush(cursor);
    return status ? status
                  : cursor->scan->reject(cursor->scan, cursor->offset, reason.message, false);
}

static int read_row(struct cursor *cursor, const struct text *fields)
{
    const uint32_t *columns = BUFFER_ITEMS(&cursor->select->columns, uint32_t);
    struct value *cells = row_buffer_next(&cursor->rows);
    struct sql_reading reading = {&cursor->rows.arena,
                                  dialect_of_late_column(cursor->scan->options),
                                  cursor->snapshot->database->driver->reader->gives_raw_bytes};
    cursor->offset++;
    for (size_t i = 0; i < BUFFER_COUNT(&cursor->select->columns, uint32_t); i++) {
        const struct sql_column *column = &cursor->snapshot->table.columns[columns[i]];
        cells[columns[i]] = sql_field_read(&reading, column->kind, fields[i]);
        if (UNLIKELY(cells[columns[i]].type == VALUE_FAILED))
            return reject(cursor, column, cells[columns[i]]);
    }
    return keep_row(cursor);
}

static int read_count(struct cursor *cursor, struct text digits)
{
    uint64_t count = 0;
    for (size_t at = 0; at < digits.size; at++)
        count = count * 10 + (uint8_t)(digits.data[at] - '0');
    int status = 0;
    for (; count && status == 0; count--) {
        cursor->offset++;
        status = keep_row(cursor);
    }
    return status;
}

/* A range is read to its end even when no more is wanted, since other tasks need its link. */
static int take_row(void *context, const struct text *fields, uint32_t count, struct error *err)
{
    struct cursor *cursor = context;
    if (cursor->outcome)
        return ++cursor->offset % DRAINED_BETWEEN_CHECKS == 0 && cancel_is_requested()
                   ? error_cancelled(err)
                   : 0;
    if (count != MAX(BUFFER_COUNT(&cursor->select->columns, uint32_t), 1))
        return error_set(err, EIO, "%s: the server sent a row of the wrong width",
                         input_file(cursor->scan->input)->path);
    cursor->outcome =
        cursor->select->counts ? read_count(cursor, fields[0]) : read_row(cursor, fields);
    return cursor->outcome < 0 || split_is_whole(cursor->scan->split) ? cursor->outcome : 0;
}

static int read_split(struct scan *scan, struct sql_link *link)
{
    const struct sql_snapshot *snapshot = snapshot_of(scan->input);
    SCOPED_BUFFER syntax = {0};
    write_syntax(&snapshot->table, &syntax);
    if (syntax.failed)
        return error_no_memory(scan->err);
    if (!text_equal(buffer_text(&syntax), buffer_text(&scan->file_schema->syntax)))
        return error_set(scan->err, INPUT_CHANGED, "%s was altered while it was being read",
                         input_file(scan->input)->path);
    SCOPED_SQL_SELECT select = {0};
    if (sql_select_build(&select, snapshot, scan) < 0)
        return error_status(scan->err);
    if (select.is_empty)
        return 0;
    struct cursor cursor = {scan, snapshot, &select,
                            .offset = OFFSET_PLACELESS | scan->split->begin << ROW_NUMBER_BITS};
    struct sql_statement statement = {select.text.data, BUFFER_ITEMS(&select.values, const char *),
                                      true, take_row, &cursor};
    int status = row_buffer_init(&cursor.rows, snapshot->table.width, scan->err);
    if (status == 0)
        status = link->driver->run(link, &statement, scan->err);
    if (status == 0)
        status = cursor.outcome ? cursor.outcome : flush(&cursor);
    row_buffer_free(&cursor.rows);
    return status;
}

static int scan_table(struct scan *scan)
{
    struct sql_snapshot *snapshot = snapshot_of(scan->input);
    struct sql_link *link;
    scan->split->stopped_at = MIN(scan->split->end, input_file(scan->input)->identity.size);
    if (sql_snapshot_take(snapshot, &link, scan->err) < 0)
        return error_status(scan->err);
    int status = read_split(scan, link);
    sql_snapshot_return(snapshot, link, scan->err);
    return status;
}

const struct format sql_format = {.name = "sql",
                                  .typed_times = TIMES_ARE_EITHER,
                                  .offset_unit = "row",
                                  .probe = probe,
                                  .describe = describe,
                                  .scan = scan_table};
