/* What PostgreSQL's catalog says of a table, and the SQL that is its own. */
#include "formats/databases/postgres/postgres.h"

#include "formats/databases/postgres/connection.h"
#include "formats/databases/postgres/copy.h"
#include "formats/databases/postgres/types.h"
#include "formats/databases/sql/database.h"

#include <stdlib.h>

enum { SCANS_PAGE_RANGES_SINCE = 140000, MOST_NAME_BYTES = 63 };

#define RELATIONS                                                                                  \
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"                               \
    " WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'"
/* A table on the search path goes by its name, and any table by schema.name. */
#define NAMED                                                                                      \
    " AND (c.relname::text = $1 AND pg_table_is_visible(c.oid)"                                    \
    "  OR n.nspname || '.' || c.relname = $1) ORDER BY c.relname::text = $1 DESC LIMIT 1"
/* Unlike pg_relation_size(), these wait for no lock. */
#define NAME_AND_SIZE                                                                              \
    "SELECT CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text"                             \
    " ELSE n.nspname || '.' || c.relname END,"                                                     \
    " greatest(c.relpages * 8192::int8, pg_stat_get_live_tuples(c.oid) * 64)"

static const char FIND_TABLE[] =
    "SELECT format('%I.%I', n.nspname, c.relname), c.relkind, c.relhassubclass,"
    " has_table_privilege(c.oid, 'SELECT'), c.oid" RELATIONS NAMED;

/* A domain is taken as its base type. */
static const char FIND_COLUMNS[] =
    "SELECT a.attname, format_type(a.atttypid, a.atttypmod),"
    " CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END,"
    " CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE a.atttypmod END"
    " FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid"
    " WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum";

static enum sql_kind kind_of(uint32_t type)
{
    switch (type) {
    case TYPE_BOOL:
        return SQL_BOOL;
    case TYPE_INT2:
    case TYPE_INT4:
    case TYPE_INT8:
        return SQL_INTEGER;
    case TYPE_NUMERIC:
        return SQL_DECIMAL;
    case TYPE_FLOAT4:
    case TYPE_FLOAT8:
        return SQL_DOUBLE;
    case TYPE_DATE:
        return SQL_DATE;
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return SQL_TIME;
    case TYPE_JSON:
    case TYPE_JSONB:
        return SQL_JSON;
    case TYPE_BYTEA:
        return SQL_BYTES;
    default:
        return SQL_TEXT;
    }
}

static struct sql_column column_of(const char *const *row, bool speaks_utf8, struct arena *arena)
{
    uint32_t type = (uint32_t)strtoul(row[2], NULL, 10);
    int modifier = (int)strtol(row[3], NULL, 10);
    struct sql_column column = {.name = arena_copy(arena, text_of(row[0])),
                                .type = arena_copy(arena, text_of(row[1])),
                                .kind = kind_of(type),
                                .scale = SQL_ANY_SCALE,
                                .code = type};
    if (column.kind == SQL_TIME)
        column.scale = modifier < 0 ? 6 : modifier;
    /* The scale is 11 bits with a sign, after an offset of 4. */
    if (column.kind == SQL_DECIMAL && modifier >= 0)
        column.scale = ((modifier - 4) & 0x3ff) - ((modifier - 4) & 0x400);
    if (type == TYPE_VARCHAR && modifier > 4)
        column.length = (uint32_t)modifier - 4;
    /* A server with a narrower encoding refuses to be asked about characters that it lacks. */
    column.is_comparable =
        column.kind != SQL_TEXT || (speaks_utf8 && (type == TYPE_TEXT || type == TYPE_VARCHAR));
    /* The padding of char(n) is no part of its value. */
    column.read_suffix = type == TYPE_CHAR ? "::text" : NULL;
    return column;
}

static int describe_columns(struct sql_link *link, struct sql_table *table, struct error *err)
{
    SCOPED_SQL_ANSWER answer = {0};
    if (sql_ask(link, FIND_COLUMNS, SQL_VALUES(table->own_name), &answer, err) < 0)
        return error_status(err);
    const char *encoding = PQparameterStatus(postgres_server(link), "server_encoding");
    table->columns = ARENA_NEW(&table->arena, struct sql_column, answer.rows + 1);
    for (; table->columns && table->width < answer.rows; table->width++)
        table->columns[table->width] =
            column_of(sql_answer_row(&answer, table->width), encoding && !strcmp(encoding, "UTF8"),
                      &table->arena);
    return table->arena.failed ? error_no_memory(err) : 0;
}

/* What comes before a dot is a schema, if there is one of that name. */
static int name_new_table(struct sql_link *link, const char *name, struct sql_table *table,
                          struct error *err)
{
    struct arena *arena = &table->arena;
    const char *dot = strchrnul(name, '.'), *schema = arena_copy(arena, text_between(name, dot));
    int has_schema = !schema ? error_no_memory(err)
                     : *dot  ? sql_ask(link, "SELECT 1 FROM pg_namespace WHERE nspname::text = $1",
                                       SQL_VALUES(schema), NULL, err)
                             : 0;
    if (has_schema < 0)
        return has_schema;
    name = has_schema ? dot + 1 : name;
    if (strlen(name) > MOST_NAME_BYTES)
        table->unwritable = "has a longer name than the 63 bytes that PostgreSQL keeps";
    table->quoted = sql_quoted(link->driver, name, arena);
    if (has_schema && (schema = sql_quoted(link->driver, schema, arena)) && table->quoted)
        table->quoted = arena_printf(arena, "%s.%s", schema, table->quoted);
    return arena->failed ? error_no_memory(err) : 0;
}

static int describe(struct sql_link *link, const char *name, struct sql_table *table,
                    struct error *err)
{
    SCOPED_SQL_ANSWER answer = {0};
    if (sql_ask(link, FIND_TABLE, SQL_VALUES(name), &answer, err) < 0)
        return error_status(err);
    if (!answer.rows)
        return name_new_table(link, name, table, err);
    const char *const *row = sql_answer_row(&answer, 0);
    char kind = *row[1];
    bool has_children = *row[2] == 't', is_readable = *row[3] == 't';
    table->exists = true;
    table->quoted = arena_copy(&table->arena, text_of(row[0]));
    table->own_name = arena_copy(&table->arena, text_of(row[4]));
    table->unwritable =
        strchr("rp", kind) ? NULL : "is a view or a foreign table; write to a table";
    table->is_lockable = is_readable && strchr("rpv", kind);
    /* Rows come as they are stored. That is the order of a plain scan, but not of an index's. */
    if (is_readable && strchr("rm", kind) && !has_children)
        table->filtered_order = "ctid";
    if (is_readable && kind == 'r' && !has_children &&
        PQserverVersion(postgres_server(link)) >= SCANS_PAGE_RANGES_SINCE)
        table->range_key = "ctid";
    return table->arena.failed ? error_no_memory(err) : describe_columns(link, table, err);
}

/*
 * The lock comes before the snapshot, to which a table that is truncated or rewritten later looks
 * empty. A follower does not wait for it, since it would queue behind whoever waits for the leader.
 */
static int begin_reading(struct sql_link *link, const struct sql_table *table,
                         struct buffer *shared, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    SCOPED_SQL_ANSWER answer = {0};
    buffer_printf(&sql, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    if (shared->size)
        buffer_printf(&sql, "; SET TRANSACTION SNAPSHOT %s", shared->data);
    /* Where rows have no one place to sort by, only scans that keep their order are allowed. */
    if (table->is_lockable && !table->filtered_order && !table->unwritable)
        buffer_printf(&sql, "; SET LOCAL enable_indexscan = off");
    if (table->filtered_order)
        buffer_printf(&sql, "; SET LOCAL enable_indexonlyscan = off");
    if (table->is_lockable)
        buffer_printf(&sql, "; LOCK TABLE %s IN ACCESS SHARE MODE%s", table->quoted,
                      shared->size ? " NOWAIT" : "");
    if (sql_run_built(link, &sql, err) < 0)
        return error_status(err);
    if (shared->size || !table->range_key)
        return 0;
    if (sql_ask(link, "SELECT quote_literal(pg_export_snapshot())", NULL, &answer, err) < 0)
        return error_status(err);
    if (answer.rows)
        buffer_printf(shared, "%s", sql_answer_row(&answer, 0)[0]);
    return buffer_check(shared, err);
}

static void span(const struct sql_table *table, struct buffer *sql)
{
    buffer_printf(sql, "SELECT 0, pg_relation_size(%s) / current_setting('block_size')::int8",
                  table->own_name);
}

static void operand(const struct sql_column *column, uint32_t number, struct buffer *sql)
{
    static const char *const types[] = {
        [SQL_TEXT] = "text",     [SQL_INTEGER] = "int8",   [SQL_DECIMAL] = "numeric",
        [SQL_DOUBLE] = "float8", [SQL_DATE] = "timestamp", [SQL_TIME] = "timestamp"};
    /* As a subquery, it is worked out once and not for each row. */
    buffer_printf(sql, "(SELECT current_setting('" POSTGRES_VARIABLE "')::%s)", number,
                  column->code == TYPE_TIMESTAMPTZ ? "timestamptz" : types[column->kind]);
}

static void declare(struct sql_link *link, const struct summary *summary, uint32_t key_count,
                    struct buffer *sql)
{
    static const char *const types[] = {
        [COLUMN_EMPTY] = "text",       [COLUMN_BOOL] = "boolean",  [COLUMN_INTEGER] = "bigint",
        [COLUMN_DECIMAL] = "numeric",  [COLUMN_DOUBLE] = "float8", [COLUMN_DATE] = "date",
        [COLUMN_TIME] = "timestamptz", [COLUMN_TEXT] = "text",     [COLUMN_NESTED] = "json",
        [COLUMN_BYTES] = "bytea"};
    enum column_type type = summary_type(summary);
    bool needs_text = summary->has_nanos || (type == COLUMN_NESTED && key_count);
    buffer_printf(sql, "%s", types[needs_text ? COLUMN_TEXT : type]);
}

static const struct sql_reader READER = {
    /* A partition's rows are already its table's. */
    .list_all = NAME_AND_SIZE RELATIONS
    " AND n.nspname NOT IN ('pg_catalog', 'information_schema') AND NOT c.relispartition"
    " AND has_schema_privilege(n.oid, 'USAGE')",
    .list_one = NAME_AND_SIZE RELATIONS NAMED,
    .begin = begin_reading,
    .span = span,
    .key_prefix = "'(",
    .key_suffix = ",0)'",
    .operand = operand};

static const struct sql_writer WRITER = {
    .begin = "BEGIN ISOLATION LEVEL READ COMMITTED",
    .lock_name = "SELECT pg_advisory_xact_lock(hashtext('siftfs'), hashtext($1))",
    .insert_new_prefix = "INSERT",
    .insert_new_suffix = " ON CONFLICT DO NOTHING",
    .table_options = "",
    .cascades = "SELECT conrelid::regclass FROM pg_constraint WHERE confrelid = $1"
                " AND conrelid <> confrelid AND confdeltype IN ('c', 'n', 'd')",
    .declare = declare,
    .load_begin = postgres_load_begin,
    .encode = postgres_encode,
    .load_part = postgres_load_part,
    .load_end = postgres_load_end};

const struct sql_driver postgres_driver = {
    .quote = '"',
    .connect = postgres_connect,
    .disconnect = postgres_disconnect,
    .run = postgres_run,
    .describe = describe,
    .is_working =
        "SELECT 1 FROM pg_stat_activity WHERE pid = $1 AND state = 'active' AND"
        " (wait_event = 'advisory' OR coalesce(wait_event_type, '') NOT IN ('Lock', 'Client'))",
    .reader = &READER,
    .writer = &WRITER};

static int open_source(const struct source_settings *settings, struct source **out,
                       struct error *err)
{
    if (strncmp(strchrnul(settings->url, ':'), "://", 3) != 0)
        return error_set(err, EINVAL, "write the url as postgresql://user@host:port/database");
    struct sql_database *database = postgres_check_url(settings, err) < 0
                                        ? NULL
                                        : sql_database_new(&postgres_driver, settings, err);
    *out = (struct source *)database;
    return database ? 0 : error_status(err);
}

const struct scheme postgres_scheme = {.names = {"postgresql", "postgres"}, .open = open_source};
