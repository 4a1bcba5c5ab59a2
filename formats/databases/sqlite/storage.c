#include "formats/databases/sqlite/storage.h"

#include "engine/values/timestamp.h"

#include <math.h>

struct form {
    enum column_type type;
    bool is_mixed;
    struct value_room room; /* for the current row's value */
};

/* SQLite has no decimals: they are doubles where that keeps every digit, and otherwise text. */
static enum column_type stored_type(const struct summary *summary)
{
    enum column_type type = summary_type(summary);
    if (type != COLUMN_DECIMAL)
        return type;
    return summary_fits_doubles(summary) ? COLUMN_DOUBLE : COLUMN_TEXT;
}

const char *sqlite_declared_type(const struct summary *summary)
{
    static const char *const names[] = {
        [COLUMN_EMPTY] = "TEXT",  [COLUMN_BOOL] = "BOOLEAN", [COLUMN_INTEGER] = "INTEGER",
        [COLUMN_DOUBLE] = "REAL", [COLUMN_DATE] = "DATE",    [COLUMN_TIME] = "DATETIME",
        [COLUMN_TEXT] = "TEXT",   [COLUMN_NESTED] = "JSON",  [COLUMN_BYTES] = "BLOB"};
    return summary_is_mixed(summary) ? "" : names[stored_type(summary)];
}

/* As SQLite's own functions write times, which also sorts rightly as text. */
static struct value time_as_string(struct value time, struct value_room *room)
{
    char *end = time_format(room->bytes, time);
    if (time.type == VALUE_TIME) {
        room->bytes[sizeof "0000-00-00" - 1] = ' ';
        end--;
    }
    return value_of_bytes(VALUE_STRING, text_between(room->bytes, end), 0);
}

static struct value as_string(struct value value, struct value_room *room)
{
    return value_of_bytes(VALUE_STRING, value_text(value, room), 0);
}

/* In a column of no type, a value keeps its own where SQLite has it. */
static struct value store_mixed(struct value value, struct value_room *room)
{
    if (value.type == VALUE_DOUBLE || value.type == VALUE_BYTES ||
        (value.type == VALUE_DECIMAL && !value.scale))
        return value;
    if (value_is_number(value) && number_survives_as_double(value))
        return value_double(number_to_double(value));
    return as_string(value, room);
}

static struct value store(struct value value, enum column_type type, struct value_room *room,
                          struct arena *arena)
{
    if (type == COLUMN_TEXT || type == COLUMN_NESTED)
        return as_string(value, room);
    value = value_narrow(value, arena);
    switch (type) {
    case COLUMN_BOOL:
        return value_integer(value.units);
    case COLUMN_DOUBLE:
        return value_double(number_to_double(value));
    case COLUMN_DATE:
        return time_as_string(value, room);
    case COLUMN_TIME:
        return time_as_string(value_time(value.seconds, value.nanos), room);
    default:
        return value;
    }
}

int sqlite_rows_store(const struct sink *sink, const struct cells *cells,
                      sqlite_row_writer *write_row, struct buffer *part, struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct form *forms = arena_alloc(&arena, cells->columns * sizeof *forms);
    struct value *stored = arena_alloc(&arena, cells->columns * sizeof *stored);
    if (!forms || !stored)
        return error_no_memory(err);
    for (uint32_t column = 0; column < cells->columns; column++) {
        forms[column].type = stored_type(&sink->summaries[column]);
        forms[column].is_mixed = summary_is_mixed(&sink->summaries[column]);
    }
    for (uint32_t row = 0; row < cells->rows; row++) {
        for (uint32_t column = 0; column < cells->columns; column++) {
            struct value value = cells_column(cells, column)[row];
            struct form *form = &forms[column];
            if (value.type != VALUE_MISSING)
                value = form->is_mixed ? store_mixed(value, &form->room)
                                       : store(value, form->type, &form->room, &arena);
            if (UNLIKELY(value.type == VALUE_DOUBLE && isnan(value.real)))
                return error_set(err, EINVAL,
                                 "column \"%s\" holds NaN, which SQLite cannot store; "
                                 "leave those rows out, or write Avro or CSV",
                                 excerpt_of(text_of(sink->names[column])).text);
            stored[column] = value;
        }
        write_row(stored, cells->columns, part);
    }
    return arena.failed ? error_no_memory(err) : buffer_check(part, err);
}
