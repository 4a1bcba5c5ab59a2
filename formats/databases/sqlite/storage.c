#include "formats/databases/sqlite/storage.h"

#include "engine/values/timestamp.h"
#include "engine/vectors/narrow.h"
#include "formats/databases/sql/convert.h"
#include "formats/files/pieces.h"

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

bool sqlite_stores_alike(const struct summary *a, const struct summary *b)
{
    return stored_type(a) == stored_type(b) && summary_is_mixed(a) == summary_is_mixed(b);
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

/* The value has been narrowed. */
static struct value store(struct value value, enum column_type type, struct value_room *room)
{
    switch (type) {
    case COLUMN_BOOL:
        return value_integer(value.units);
    case COLUMN_DOUBLE:
        return value_double(number_to_double(value));
    case COLUMN_TIME:
        /* As SQLite's own functions write times, which also sorts rightly as text. */
        return value_of_bytes(VALUE_STRING,
                              sql_time_text(value_time(value.seconds, value.nanos), room), 0);
    default:
        return value;
    }
}

static const struct vector *store_each(const struct vector *vector, uint32_t rows,
                                       const struct summary *summary, struct arena *arena)
{
    enum column_type type = stored_type(summary);
    bool is_mixed = summary_is_mixed(summary);
    struct value *cells = arena_alloc(arena, rows * sizeof *cells);
    if (!cells)
        return &VECTOR_MISSING;
    for (uint32_t row = 0; row < rows; row++) {
        struct value_room room;
        struct value value = vector_cell(vector, row);
        if (value.type != VALUE_MISSING)
            value = is_mixed ? store_mixed(value, &room) : store(value, type, &room);
        cells[row] =
            value_has_bytes(value) && value.data == room.bytes ? value_copy(value, arena) : value;
    }
    arena->failed |= vector->type == VALUE_WIDE && vector->arena->failed;
    return vector_of_cells(cells, rows, arena);
}

static const struct vector *as_strings(const struct vector *vector, uint32_t rows,
                                       struct arena *arena)
{
    struct piece printed = piece_printed(vector, rows, arena);
    struct vector *strings = vector_alias(vector, rows, arena);
    if (!printed.texts || !strings)
        return &VECTOR_MISSING;
    FOR_ODD_ROWS (row, vector, rows)
        strings->flags[row] = 0;
    *strings = (struct vector){.type = VALUE_STRING,
                               .texts = printed.texts,
                               .sizes = printed.sizes,
                               .flags = strings->flags};
    return strings;
}

/* One division gives the nearest double, if the units are exact as doubles. Else this is NULL. */
static const struct vector *as_doubles(const struct vector *decimals, uint32_t rows,
                                       struct arena *arena)
{
    const int64_t limit = POWERS_OF_TEN[DOUBLE_SAFE_DIGITS];
    const double divisor = (double)POWERS_OF_TEN[decimals->scale];
    struct vector *doubles = vector_new(VALUE_DOUBLE, rows, arena);
    if (!doubles)
        return &VECTOR_MISSING;
    doubles->flags = decimals->flags;
    for (uint32_t row = 0; row < rows; row++) {
        if (decimals->units[row] >= limit || decimals->units[row] <= -limit)
            return NULL;
        doubles->reals[row] = (double)decimals->units[row] / divisor;
    }
    return doubles;
}

const struct vector *sqlite_store(const struct vector *vector, uint32_t rows,
                                  const struct summary *summary, struct arena *arena)
{
    enum column_type type = stored_type(summary);
    if (summary_is_mixed(summary))
        return store_each(vector, rows, summary, arena);
    if (type == COLUMN_TEXT || type == COLUMN_NESTED)
        return as_strings(vector, rows, arena);
    bool is_verbatim;
    const struct vector *read = vector_narrow(vector, rows, &is_verbatim, arena), *stored = NULL;
    if (type == COLUMN_DATE)
        return as_strings(is_verbatim ? vector : read, rows, arena);
    if (!read->cells && read->type == VALUE_DECIMAL)
        stored = type == COLUMN_DOUBLE ? as_doubles(read, rows, arena) : read->scale ? NULL : read;
    else if (!read->cells && read->type == VALUE_DOUBLE)
        stored = read;
    return stored ? stored : store_each(read, rows, summary, arena);
}
