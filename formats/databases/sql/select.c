#include "formats/databases/sql/select.h"

#include "engine/base/utf8.h"
#include "engine/values/timestamp.h"
#include "formats/databases/sql/convert.h"

#include <inttypes.h>

enum { MOST_VALUES = 32, SINGLE_SAFE_INTEGER = 1 << 24 };

static const char *const OPERATORS[] = {[PASSES_LESS] = "<",
                                        [PASSES_SAME] = "=",
                                        [PASSES_GREATER] = ">",
                                        [PASSES_LESS | PASSES_SAME] = "<=",
                                        [PASSES_GREATER | PASSES_SAME] = ">=",
                                        [PASSES_LESS | PASSES_GREATER] = "<>"};

static void begin_clause(struct sql_select *select)
{
    buffer_printf(&select->text, select->clauses++ ? " AND " : " WHERE ");
}

static void add_comparison(struct sql_select *select, const struct sql_driver *driver,
                           const struct sql_column *column, unsigned passes, struct text operand)
{
    const char *value = arena_copy(&select->arena, operand);
    buffer_append(&select->values, &value, sizeof value);
    begin_clause(select);
    sql_append_name(&select->text, driver, column->name);
    buffer_printf(&select->text, " %s ", OPERATORS[passes]);
    driver->reader->operand(column, (uint32_t)BUFFER_COUNT(&select->values, const char *), operand,
                            &select->text);
}

/* Whole seconds, rounded outwards, so that no server has anything to round. */
static void add_time_bounds(struct sql_select *select, const struct sql_driver *driver,
                            const struct sql_column *column, const struct condition *condition)
{
    struct value time = condition->value;
    int year = date_of_day(time_day(time)).year;
    int64_t bounds[] = {time.seconds,
                        time.seconds + (time.type == VALUE_DATE ? SECONDS_PER_DAY : 1)};
    for (int is_upper = 0; is_upper < 2 && year > 1000 && year < 9999; is_upper++) {
        if (condition->passes & (is_upper ? PASSES_GREATER : PASSES_LESS))
            continue;
        struct value_room room;
        add_comparison(select, driver, column,
                       is_upper ? PASSES_LESS : PASSES_GREATER | PASSES_SAME,
                       sql_time_text(value_time(bounds[is_upper], 0), &room));
    }
}

/*
 * Whether the server would keep every row that the engine does. Under any collation, text with the
 * same bytes is equal; but text with other bytes may be equal too, and order is anyone's guess.
 */
static bool means_the_same(const struct sql_column *column, const struct condition *condition)
{
    struct value value = condition->value;
    bool is_integer = value.type == VALUE_DECIMAL && !value.scale;
    switch (column->kind) {
    case SQL_INTEGER:
        return is_integer;
    case SQL_DECIMAL:
        return value.type == VALUE_DECIMAL;
    case SQL_DOUBLE:
        return is_integer && value.units < SINGLE_SAFE_INTEGER &&
               value.units > -SINGLE_SAFE_INTEGER;
    case SQL_TEXT:
        return value.type == VALUE_STRING && condition->passes == PASSES_SAME &&
               !memchr(value.data, 0, value.size) &&
               utf8_valid_prefix(value_bytes(value)) == value.size;
    default:
        return false;
    }
}

static void add_condition(struct sql_select *select, const struct sql_driver *driver,
                          const struct sql_column *column, const struct condition *condition)
{
    struct value_room room;
    if (!column->is_comparable || BUFFER_COUNT(&select->values, const char *) >= MOST_VALUES)
        return;
    if ((column->kind == SQL_DATE || column->kind == SQL_TIME) && value_is_time(condition->value))
        add_time_bounds(select, driver, column, condition);
    else if (means_the_same(column, condition))
        add_comparison(select, driver, column, condition->passes,
                       value_text(condition->value, &room));
}

/* The least key of the range that starts at `offset`. */
static int128 key_at(const struct sql_snapshot *snapshot, uint64_t offset, uint64_t size)
{
    uint128 span = (uint128)MAX(snapshot->greatest_key - snapshot->least_key, 0);
    return snapshot->least_key + (int128)(span * MIN(offset, size) / MAX(size, 1));
}

static void add_key_bound(struct sql_select *select, const struct sql_snapshot *snapshot,
                          const char *comparison, int128 key)
{
    const struct sql_reader *reader = snapshot->database->driver->reader;
    begin_clause(select);
    buffer_printf(&select->text, "%s %s %s%s%" PRIu64 "%s", snapshot->table.range_key, comparison,
                  reader->key_prefix, key < 0 ? "-" : "", (uint64_t)(key < 0 ? -key : key),
                  reader->key_suffix);
}

/* The first and the last range are open, so no row depends on the span being right. */
static void add_range(struct sql_select *select, const struct sql_snapshot *snapshot,
                      const struct scan *scan)
{
    const struct split *split = scan->split;
    uint64_t size = input_file(scan->input)->identity.size;
    int128 from = key_at(snapshot, split->begin, size), to = key_at(snapshot, split->end, size);
    if (split->begin)
        add_key_bound(select, snapshot, ">=", from);
    if (split->end != UINT64_MAX)
        add_key_bound(select, snapshot, "<", to);
    select->is_empty = split->begin && split->end != UINT64_MAX && from == to;
}

int sql_select_build(struct sql_select *select, const struct sql_snapshot *snapshot,
                     const struct scan *scan)
{
    const struct sql_driver *driver = snapshot->database->driver;
    const struct sql_table *table = &snapshot->table;
    struct buffer *text = &select->text;
    buffer_printf(text, "SELECT ");
    for (uint32_t place = 0; place < table->width; place++) {
        const struct sql_column *column = &table->columns[place];
        if (scan->wanted && !scan->wanted[place])
            continue;
        buffer_printf(text, "%s", select->columns.size ? "," : "");
        sql_append_name(text, driver, column->name);
        buffer_printf(text, "%s", column->read_suffix ? column->read_suffix : "");
        buffer_append(&select->columns, &place, sizeof place);
    }
    /* Counting a whole view could take far longer than a query that wants one row of it. */
    select->counts = !select->columns.size && table->range_key;
    if (!select->columns.size)
        buffer_printf(text, select->counts ? "count(*)" : "1");
    buffer_printf(text, " FROM %s%s", table->quoted, table->read_suffix ? table->read_suffix : "");
    for (uint32_t i = 0; i < scan->conditions.count; i++) {
        const struct condition *condition = &scan->conditions.items[i];
        add_condition(select, driver, &table->columns[condition->column], condition);
    }
    bool is_filtered = select->clauses;
    if (!split_is_whole(scan->split))
        add_range(select, snapshot, scan);
    const char *order = is_filtered ? table->filtered_order : table->order;
    if (order && select->columns.size)
        buffer_printf(text, " ORDER BY %s", order);
    buffer_fill(&select->values, 0, sizeof(const char *));
    return text->failed || select->values.failed || select->columns.failed || select->arena.failed
               ? error_no_memory(scan->err)
               : 0;
}

/* One statement sees one state, and a server counts all of a table faster than most of it. */
bool sql_select_count_failing(struct sql_select *select, const struct sql_driver *driver,
                              const struct sql_table *table, const struct condition *condition)
{
    buffer_printf(&select->text, "SELECT (SELECT count(*) FROM %s) - (SELECT count(*) FROM %s",
                  table->quoted, table->quoted);
    if (condition->value.type != VALUE_TIME || !condition->value.nanos)
        add_condition(select, driver, &table->columns[condition->column], condition);
    buffer_printf(&select->text, ")");
    buffer_fill(&select->values, 0, sizeof(const char *));
    return select->clauses && !select->text.failed && !select->values.failed &&
           !select->arena.failed;
}

void sql_select_free(struct sql_select *select)
{
    buffer_free(&select->text);
    buffer_free(&select->values);
    buffer_free(&select->columns);
    arena_free(&select->arena);
}
