#include "formats/databases/mysql/insert.h"

#include "formats/databases/mysql/connection.h"
#include "formats/databases/sql/convert.h"
#include "formats/databases/sql/upsert.h"

#include <math.h>
#include <mysqld_error.h>
#include <stdlib.h>

/* Statements take 1, 2, 4, ... rows, so that a few of them serve for any number. */
enum { LEVELS = 11, MOST_VALUES = 16384, STATEMENT_BYTES = 512 << 10 };

struct inserter {
    struct sql_link *link;
    MYSQL_STMT *statements[LEVELS]; /* each prepared when first needed */
    uint32_t most_rows;
    MYSQL_BIND *bound;
    int64_t *numbers; /* what those point to, unless they point into the part */
};

int maria_encode(const struct sql_load *load, const struct cells *cells, struct buffer *part,
                 struct error *err)
{
    for (uint32_t row = 0; row < cells->rows; row++) {
        for (uint32_t place = 0; place < cells->columns; place++) {
            const struct sql_column *column = &load->columns[place];
            struct value value = cells_column(cells, place)[row];
            if (UNLIKELY(value.type == VALUE_DOUBLE && !isfinite(value.real)) &&
                column->kind != SQL_TEXT)
                return sql_refuse(column, value, "which MySQL cannot store", err);
            sql_append_bound(part, column, value);
        }
    }
    return 0;
}

int maria_load_begin(struct sql_link *link, struct sql_load *load, struct error *err)
{
    struct inserter *inserter = load->state = calloc(1, sizeof *inserter);
    if (!inserter)
        return error_no_memory(err);
    inserter->link = link;
    inserter->most_rows = 1 << (LEVELS - 1);
    while (inserter->most_rows > 1 && inserter->most_rows * load->width > MOST_VALUES)
        inserter->most_rows /= 2;
    inserter->bound = calloc((size_t)inserter->most_rows * load->width, sizeof(MYSQL_BIND));
    inserter->numbers = calloc((size_t)inserter->most_rows * load->width, sizeof(int64_t));
    return inserter->bound && inserter->numbers ? 0 : error_no_memory(err);
}

static int prepare(const struct sql_load *load, unsigned level, struct error *err)
{
    struct inserter *inserter = load->state;
    SCOPED_BUFFER sql = {0};
    sql_append_insert(&sql, &maria_driver, load, load->quoted);
    sql_append_placeholders(&sql, load->width, 1U << level);
    return sql.failed ? error_no_memory(err)
                      : maria_prepare(inserter->link, buffer_text(&sql),
                                      &inserter->statements[level], err);
}

/* Even a strict server only notes some changes, such as spaces cut from the end of a TEXT. */
static int check_notes(struct sql_link *link, struct error *err)
{
    SCOPED_SQL_ANSWER notes = {0};
    if (mysql_warning_count(((struct maria_link *)link)->server) &&
        sql_ask(link, "SHOW WARNINGS", NULL, &notes, err) < 0)
        return error_status(err);
    for (uint32_t i = 0; i < notes.rows; i++)
        if (strtol(sql_answer_row(&notes, i)[1], NULL, 10) == WARN_DATA_TRUNCATED)
            return sql_fail(link, EINVAL, sql_answer_row(&notes, i)[2], err);
    return 0;
}

static int insert_rows(const struct sql_load *load, uint32_t count, struct error *err)
{
    struct inserter *inserter = load->state;
    MYSQL_BIND *next = inserter->bound;
    for (unsigned level = 0; count >> level; level++) {
        if (!(count >> level & 1))
            continue;
        if ((!inserter->statements[level] && prepare(load, level, err) < 0) ||
            maria_execute(inserter->link, inserter->statements[level], next, err) < 0 ||
            check_notes(inserter->link, err) < 0)
            return error_status(err);
        next += load->width << level;
    }
    return 0;
}

static void bind_value(MYSQL_BIND *bound, int64_t *number, struct value value)
{
    static const enum enum_field_types types[] = {[VALUE_MISSING] = MYSQL_TYPE_NULL,
                                                  [VALUE_DECIMAL] = MYSQL_TYPE_LONGLONG,
                                                  [VALUE_DOUBLE] = MYSQL_TYPE_DOUBLE,
                                                  [VALUE_STRING] = MYSQL_TYPE_STRING,
                                                  [VALUE_BYTES] = MYSQL_TYPE_LONG_BLOB};
    *number = value.units;
    bound->buffer_type = types[value.type];
    bound->buffer = value_has_bytes(value) ? (void *)value.data : number;
    bound->buffer_length = value.size;
}

int maria_load_part(struct sql_link *link, struct sql_load *load, struct text part,
                    struct error *err)
{
    struct inserter *inserter = load->state;
    for (const char *from = part.data, *end = from + part.size; from < end;) {
        const char *begin = from;
        uint32_t rows = 0;
        for (size_t at = 0;
             from < end && rows < inserter->most_rows && from - begin < STATEMENT_BYTES; rows++)
            for (uint32_t column = 0; column < load->width; column++, at++)
                bind_value(&inserter->bound[at], &inserter->numbers[at], value_decode(&from));
        if (insert_rows(load, rows, err) < 0)
            return error_status(err);
    }
    return 0;
}

void maria_load_free(struct sql_load *load)
{
    struct inserter *inserter = load->state;
    if (!inserter)
        return;
    for (unsigned level = 0; level < LEVELS; level++)
        maria_statement_close(inserter->link, inserter->statements[level]);
    free(inserter->bound);
    free(inserter->numbers);
    free(inserter);
}
