/* What PostgreSQL's catalog says of a table, and the SQL that is its own. */
#include "formats/databases/postgres/postgres.h"

#include "formats/databases/postgres/columns.h"
#include "formats/databases/postgres/connection.h"
#include "formats/databases/postgres/copy.h"
#include "formats/databases/postgres/types.h"
#include "formats/databases/sql/database.h"
#include "formats/databases/sql/replace.h"

#include <stdlib.h>

enum { SCANS_PAGE_RANGES_SINCE = 140000 };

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

/* The table whose oid is the value, and all its partitions. */
#define FAMILY                                                                                     \
    "(WITH RECURSIVE family (id) AS (SELECT $1::oid UNION SELECT inhrelid"                         \
    " FROM pg_inherits JOIN family ON inhparent = id) SELECT id FROM family)"

enum { QUOTED, KIND, HAS_CHILDREN, IS_READABLE, OID };
static const char FIND_TABLE[] =
    "SELECT format('%I.%I', n.nspname, c.relname), c.relkind, c.relhassubclass,"
    " has_table_privilege(c.oid, 'SELECT'), c.oid" RELATIONS NAMED;

/*
 * Partitions share their rows with the tables above them, so the topmost names their lock.
 * In tgtype, 3 is BEFORE and FOR EACH ROW.
 */
enum { TOP, MAY_SKIP_ROWS, IS_INHERITED };
static const char FIND_RELATIVES[] =
    "WITH RECURSIVE above (id, depth) AS (SELECT $1::oid, 0 UNION ALL"
    " SELECT inhparent, depth + 1 FROM pg_inherits JOIN above ON inhrelid = id)"
    " SELECT format('%I.%I', nspname, relname),"
    " row_security_active($1::oid) OR"
    " EXISTS (SELECT FROM pg_rewrite WHERE ev_class = $1::oid) OR EXISTS (SELECT FROM pg_trigger"
    "  WHERE NOT tgisinternal AND tgtype & 3 = 3 AND tgrelid IN " FAMILY "),"
    " EXISTS (SELECT FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid"
    "  WHERE inhparent = $1::oid AND NOT relispartition)"
    " FROM above JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = relnamespace"
    " ORDER BY depth DESC, id LIMIT 1";

#define FIND_CASCADES                                                                              \
    "SELECT conrelid::regclass FROM pg_constraint WHERE confdeltype IN ('c', 'n', 'd')"            \
    " AND confrelid IN " FAMILY
/* A key within the table matters only if some of its rows are to stay. */
#define TO_OTHER_TABLES " AND conrelid NOT IN " FAMILY

/* Gives a new table's quoted name, and its name within its schema. */
static const char NAME_NEW_TABLE[] =
    "SELECT format('%I.%I', nspname, own), own FROM pg_namespace,"
    " substr($1, CASE WHEN strpos($1, '.') > 0 THEN length(nspname) + 2 ELSE 1 END) own"
    " WHERE CASE WHEN strpos($1, '.') > 0 THEN strpos($1, nspname || '.') = 1"
    " ELSE nspname = current_schema END ORDER BY length(nspname) DESC LIMIT 1";

static int name_new_table(struct sql_link *link, const char *name, struct sql_table *table,
                          struct error *err)
{
    SCOPED_SQL_ANSWER answer = {0};
    if (sql_ask(link, NAME_NEW_TABLE, SQL_VALUES(name), &answer, err) < 0)
        return error_status(err);
    if (!answer.rows) {
        table->unwritable = "is in no schema that exists; create the schema, or name another, as "
                            "in public.table";
        return 0;
    }
    const char *const *row = sql_answer_row(&answer, 0);
    if (strlen(row[1]) > MOST_NAME_BYTES)
        table->unwritable = "has a longer name than the 63 bytes that PostgreSQL keeps";
    table->quoted = table->lock_name = arena_copy(&table->arena, text_of(row[0]));
    return table->quoted ? 0 : error_no_memory(err);
}

static int describe_relatives(struct sql_link *link, struct sql_table *table, struct error *err)
{
    SCOPED_SQL_ANSWER answer = {0};
    int found = sql_ask(link, FIND_RELATIVES, SQL_VALUES(table->own_name), &answer, err);
    if (found <= 0)
        return found < 0 ? found : sql_fail(link, EIO, "the table has just been dropped", err);
    const char *const *row = sql_answer_row(&answer, 0);
    table->may_skip_rows = *row[MAY_SKIP_ROWS] == 't';
    table->is_inherited = *row[IS_INHERITED] == 't';
    table->lock_name = arena_copy(&table->arena, text_of(row[TOP]));
    return table->lock_name ? 0 : error_no_memory(err);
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
    char kind = *row[KIND];
    bool has_children = *row[HAS_CHILDREN] == 't', is_readable = *row[IS_READABLE] == 't';
    table->exists = true;
    table->quoted = arena_copy(&table->arena, text_of(row[QUOTED]));
    table->own_name = arena_copy(&table->arena, text_of(row[OID]));
    table->unwritable =
        strchr("rp", kind) ? NULL : "is a view or a foreign table; write to a table";
    table->is_lockable = is_readable && strchr("rpv", kind);
    /* Rows come as they are stored. That is the order of a plain scan, but not of an index's. */
    if (is_readable && strchr("rm", kind) && !has_children)
        table->filtered_order = "ctid";
    if (is_readable && kind == 'r' && !has_children &&
        PQserverVersion(postgres_server(link)) >= SCANS_PAGE_RANGES_SINCE)
        table->range_key = "ctid";
    if (table->arena.failed)
        return error_no_memory(err);
    if (link->is_writing && describe_relatives(link, table, err) < 0)
        return error_status(err);
    return postgres_describe_columns(link, table, err);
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
    postgres_append_begin(link, "REPEATABLE READ READ ONLY", &sql);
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
    /* A pooler makes its process ids up. There a follower could wait for the leader's connection.
     */
    buffer_printf(&sql, "SELECT quote_literal(pg_export_snapshot()) WHERE pg_backend_pid() = %d",
                  PQbackendPID(postgres_server(link)));
    if (sql_ask_built(link, &sql, &answer, err) < 0)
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

static void operand(const struct sql_column *column, uint32_t number, struct text value,
                    struct buffer *sql)
{
    static const char *const types[] = {[SQL_INTEGER] = "int8",
                                        [SQL_DECIMAL] = "numeric",
                                        [SQL_DOUBLE] = "float8",
                                        [SQL_DATE] = "timestamp",
                                        [SQL_TIME] = "timestamp"};
    /* As a subquery, it is worked out once and not for each row. */
    if (column->kind == SQL_TEXT)
        buffer_printf(sql, "(SELECT current_setting('" POSTGRES_VARIABLE "')::text)", number);
    else /* The planner has to see a bound to tell that an index will serve. */
        buffer_printf(sql, "'%.*s'::%s", (int)value.size, value.data,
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

/* Behind a pooler, each transaction may have another session. */
static int begin_writing(struct sql_link *link, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    SCOPED_SQL_ANSWER answer = {0};
    postgres_append_begin(link, "READ COMMITTED", &sql);
    buffer_printf(&sql, "; SELECT pg_backend_pid()");
    if (sql_ask_built(link, &sql, &answer, err) < 0)
        return error_status(err);
    link->session = answer.rows ? strtoull(sql_answer_row(&answer, 0)[0], NULL, 10) : 0;
    return 0;
}

/*
 * The weaker lock keeps out new foreign keys. The stronger keeps out other writers too, so that a
 * row that is there after the DELETE is one that it skipped.
 */
static int replace_begin(struct sql_link *link, const struct sql_table *table, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    if (table->is_inherited)
        return error_set(err, EINVAL,
                         "replacing the rows of %s would delete those of the tables that inherit "
                         "from it; replace those one by one, or say mode = upsert",
                         table->label);
    buffer_printf(&sql, "LOCK TABLE %s IN %sROW EXCLUSIVE MODE", table->quoted,
                  table->may_skip_rows ? "SHARE " : "");
    if (sql_run_built(link, &sql, err) < 0 ||
        sql_refuse_cascades(
            link, table, table->replaced ? FIND_CASCADES : FIND_CASCADES TO_OTHER_TABLES, err) < 0)
        return error_status(err);
    return sql_delete_rows(link, table, err);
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
    .begin = begin_writing,
    .lock = "SELECT pg_advisory_xact_lock(hashtext('siftfs'), hashtext($1))",
    .insert_new_prefix = "INSERT",
    .insert_new_suffix = " ON CONFLICT DO NOTHING",
    .count_inserted = "SELECT sum(pg_stat_get_xact_tuples_inserted(id)) FROM " FAMILY " f",
    .table_options = "",
    .staged_options = " ON COMMIT DROP",
    .insert_options = " OVERRIDING SYSTEM VALUE",
    .declare = declare,
    .replace_begin = replace_begin,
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
