/* What MySQL's catalog says of a table, and the SQL that is its own. */
#include "formats/databases/mysql/mysql.h"

#include "engine/base/limits.h"
#include "formats/databases/mysql/address.h"
#include "formats/databases/mysql/connection.h"
#include "formats/databases/mysql/insert.h"
#include "formats/databases/sql/commit_tokens.h"
#include "formats/databases/sql/database.h"

#include <stdlib.h>

enum {
    MOST_SCALE = 30,
    KEY_CHARACTERS = 760, /* what an index of 3,072 bytes holds, with room for other types */
    NEEDS_KEY_LENGTH = 1, /* a column's `code` */
};

/* The catalog has no room for a name of four-byte characters, and may ignore case. */
#define NAMED(column)                                                                              \
    " AND " column " = CONVERT(@v1 USING utf8) AND CAST(" column " AS BINARY) = CAST(@v1 AS "      \
    "BINARY)"
/* A lock that shows a writer to be there. Inside another's trigger, the process list hides it. */
#define ALIVE "siftfs_session_"
#define HERE " WHERE table_schema = DATABASE()"
#define TABLES                                                                                     \
    "SELECT table_name, greatest(data_length, table_rows * 64) FROM "                              \
    "information_schema.tables" HERE " AND table_type <> 'SEQUENCE'"

static const char FIND_TABLE[] = "SELECT table_type = 'VIEW', (SELECT transactions = 'YES' FROM"
                                 " information_schema.engines e WHERE e.engine = t.engine)"
                                 " FROM information_schema.tables t" HERE NAMED("table_name");

static const char FIND_COLUMNS[] =
    "SELECT column_name, data_type, column_type, coalesce(numeric_scale, datetime_precision),"
    " collation_name FROM information_schema.columns" HERE NAMED(
        "table_name") " ORDER BY ordinal_position";

static const char FIND_KEY[] = "SELECT column_name FROM information_schema.statistics" HERE NAMED(
    "table_name") " AND index_name = 'PRIMARY' ORDER BY seq_in_index";

/* Whether `list`, which has a space around each word, has this one. */
static bool is_among(const char *word, size_t size, const char *list)
{
    for (const char *at = list; size && (at = memmem(at, strlen(at), word, size)); at++)
        if (at[-1] == ' ' && at[size] == ' ')
            return true;
    return false;
}

static enum sql_kind kind_of(const char *type)
{
    static const char *const types[] = {
        [SQL_INTEGER] = " tinyint smallint mediumint int bigint year bit ",
        [SQL_DECIMAL] = " decimal ",
        [SQL_DOUBLE] = " double ",
        [SQL_SINGLE] = " float ",
        [SQL_DATE] = " date ",
        [SQL_TIME] = " datetime timestamp ",
        [SQL_JSON] = " json ",
        [SQL_BYTES] = " binary varbinary tinyblob blob mediumblob longblob vector "};
    static const char file_schemas[] =
        " geometry point linestring polygon multipoint multilinestring"
        " multipolygon geometrycollection geomcollection ";
    for (size_t kind = 0; kind < COUNT_OF(types); kind++)
        if (types[kind] && is_among(type, strlen(type), types[kind]))
            return (enum sql_kind)kind;
    return is_among(type, strlen(type), file_schemas) ? SQL_BYTES : SQL_TEXT;
}

static struct sql_column column_of(const char *const *row, struct arena *arena)
{
    const char *type = row[1], *collation = row[4] ? row[4] : "";
    struct sql_column column = {.name = arena_copy(arena, text_of(row[0])),
                                .type = arena_copy(arena, text_of(row[2])),
                                .kind = kind_of(type),
                                .scale = row[3] ? (int)strtol(row[3], NULL, 10) : SQL_ANY_SCALE,
                                .collation = arena_copy(arena, text_of(collation)),
                                .code = strstr(type, "text") || strstr(type, "blob")};
    if (column.kind == SQL_DOUBLE || column.kind == SQL_SINGLE)
        column.read_suffix = "+0e0";
    else if (!strcmp(type, "bit"))
        column.read_suffix = "+0";
    if (!strncmp(row[2], "varchar(", strlen("varchar(")))
        column.length = (uint32_t)strtoul(row[2] + strlen("varchar("), NULL, 10);
    /* Text must come back from its character set as it went in. YEAR takes 26 for 2026. */
    if (column.kind == SQL_TEXT)
        column.is_comparable =
            (strstr(type, "char") || strstr(type, "text")) &&
            is_among(collation, strcspn(collation, "_"), " utf8mb4 utf8mb3 utf8 latin1 ascii ");
    else
        column.is_comparable = !is_among(type, strlen(type), " year bit ") &&
                               !(column.kind == SQL_DOUBLE && strchr(row[2], '('));
    return column;
}

/* InnoDB stores rows by their primary key, so that order is free, and ranges of it are too. */
static int describe_key(struct sql_link *link, struct sql_table *table, struct error *err)
{
    SCOPED_SQL_ANSWER key = {0};
    SCOPED_BUFFER order = {0};
    if (sql_ask(link, FIND_KEY, SQL_VALUES(table->own_name), &key, err) < 0)
        return error_status(err);
    for (uint32_t i = 0; i < key.rows; i++) {
        buffer_printf(&order, "%s%s.", i ? "," : "", table->quoted);
        sql_append_name(&order, link->driver, sql_answer_row(&key, i)[0]);
    }
    if (!key.rows || order.failed)
        return buffer_check(&order, err);
    table->order = table->filtered_order = arena_copy(&table->arena, buffer_text(&order));
    for (const struct sql_column *column = table->columns;
         !table->unwritable && column < table->columns + table->width; column++)
        if (column->kind == SQL_INTEGER && column->is_comparable &&
            !strcmp(column->name, sql_answer_row(&key, 0)[0]))
            table->range_key = sql_quoted(link->driver, column->name, &table->arena);
    return table->arena.failed ? error_no_memory(err) : 0;
}

static int describe(struct sql_link *link, const char *name, struct sql_table *table,
                    struct error *err)
{
    SCOPED_SQL_ANSWER found = {0};
    SCOPED_SQL_ANSWER columns = {0};
    table->quoted = sql_quoted(link->driver, name, &table->arena);
    table->own_name = arena_copy(&table->arena, text_of(name));
    if (table->arena.failed)
        return error_no_memory(err);
    if (sql_ask(link, FIND_TABLE, SQL_VALUES(name), &found, err) <= 0 ||
        sql_ask(link, FIND_COLUMNS, NULL, &columns, err) < 0)
        return err->code ? error_status(err) : 0;
    const char *const *row = sql_answer_row(&found, 0);
    bool is_view = *row[0] == '1';
    table->exists = true;
    if (is_view || !row[1] || *row[1] != '1')
        table->unwritable = is_view ? "is a view; write to a table"
                                    : "has a storage engine that cannot undo a failed write; "
                                      "change it to InnoDB";
    table->columns = ARENA_NEW(&table->arena, struct sql_column, columns.rows + 1);
    for (; table->columns && table->width < columns.rows; table->width++)
        table->columns[table->width] =
            column_of(sql_answer_row(&columns, table->width), &table->arena);
    if (table->arena.failed)
        return error_no_memory(err);
    if (describe_key(link, table, err) < 0)
        return error_status(err);
    /* With no key to order by, an index that happens to fit would set the order. */
    table->read_suffix = table->order || is_view ? NULL : " USE INDEX ()";
    return 0;
}

/* No second connection can join this snapshot. The SELECT holds off changes to the columns. */
static int begin_reading(struct sql_link *link, const struct sql_table *table,
                         struct buffer *shared, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    buffer_printf(&sql, "SELECT 1 FROM %s LIMIT 0", table->quoted);
    if (sql_run(link, "START TRANSACTION READ ONLY", err) < 0)
        return error_status(err);
    return sql_run_built(link, &sql, err);
}

static void span(const struct sql_table *table, struct buffer *sql)
{
    buffer_printf(sql, "SELECT min(%s), max(%s) FROM %s", table->range_key, table->range_key,
                  table->quoted);
}

static void operand(const struct sql_column *column, uint32_t number, struct buffer *sql)
{
    static const char *const types[] = {[SQL_INTEGER] = "SIGNED",
                                        [SQL_DECIMAL] = "DECIMAL(38, 18)",
                                        [SQL_DOUBLE] = "SIGNED",
                                        [SQL_DATE] = "DATETIME",
                                        [SQL_TIME] = "DATETIME"};
    if (column->kind != SQL_TEXT) {
        buffer_printf(sql, "CAST(@v%u AS %s)", number, types[column->kind]);
        return;
    }
    /* In the column's own collation, so that its index serves. */
    buffer_printf(sql, "CONVERT(@v%u USING %.*s) COLLATE ", number,
                  (int)strcspn(column->collation, "_"), column->collation);
    sql_append_name(sql, &maria_driver, column->collation);
}

static void declare(struct sql_link *link, const struct summary *summary, uint32_t key_count,
                    struct buffer *sql)
{
    static const char *const types[] = {
        [COLUMN_BOOL] = "BOOLEAN", [COLUMN_INTEGER] = "BIGINT",   [COLUMN_DOUBLE] = "DOUBLE",
        [COLUMN_DATE] = "DATE",    [COLUMN_TIME] = "DATETIME(6)", [COLUMN_BYTES] = "LONGBLOB"};
    enum column_type type = summary->has_nanos ? COLUMN_TEXT : summary_type(summary);
    /* A key's collation must tell "a" from "A" and from "a ". */
    const char *exact =
        mariadb_connection(((struct maria_link *)link)->server) ? "nopad_bin" : "0900_bin";
    if (type == COLUMN_DECIMAL && summary->scale <= MOST_SCALE)
        buffer_printf(sql, "DECIMAL(%d, %u)", LIMIT_DIGITS, summary->scale);
    else if (type == COLUMN_BYTES && key_count)
        buffer_printf(sql, "VARBINARY(%u)", 4 * KEY_CHARACTERS / key_count);
    else if (types[type])
        buffer_printf(sql, "%s", types[type]);
    else if (key_count)
        buffer_printf(sql, "VARCHAR(%u) COLLATE utf8mb4_%s", KEY_CHARACTERS / key_count, exact);
    else
        buffer_printf(sql, "LONGTEXT");
}

static void index_keys(const struct sql_load *load, struct buffer *sql)
{
    const char *separator = " (INDEX (";
    for (const struct sql_column *column = load->columns; column < load->columns + load->width;
         column++) {
        if (!column->is_key)
            continue;
        buffer_printf(sql, "%s", separator);
        sql_append_name(sql, &maria_driver, column->name);
        buffer_printf(sql, "%s", column->code == NEEDS_KEY_LENGTH ? "(63)" : "");
        separator = ",";
    }
    buffer_printf(sql, "))");
}

/* A draft whose lock is free has no writer. It may have been renamed just before that. */
static int drop_if_orphaned(struct sql_link *link, const char *draft, struct error *err)
{
    const char *token = draft + strlen(SQL_DRAFT_PREFIX);
    if (token[strspn(token, "0123456789abcdef")])
        return 0;
    int found =
        sql_ask(link, "SELECT 1 FROM DUAL WHERE GET_LOCK(@v1, 0)", SQL_VALUES(draft), NULL, err);
    if (found <= 0)
        return found;
    if ((found = sql_ask(link, FIND_TABLE, NULL, NULL, err)) < 0 ||
        (found && sql_commit_tokens_drop_draft(link, token, err) < 0))
        return error_status(err);
    return sql_run(link, "DO RELEASE_LOCK(@v1)", err);
}

static int claim_draft(struct sql_link *link, const char *token, struct error *err)
{
    SCOPED_SQL_ANSWER drafts = {0};
    int has_lock =
        sql_ask(link,
                "SELECT 1 FROM DUAL WHERE GET_LOCK(CONCAT('" ALIVE "', CONNECTION_ID()), 0)"
                " AND GET_LOCK(CONCAT('" SQL_DRAFT_PREFIX "', @v1), 31536000)",
                SQL_VALUES(token), NULL, err);
    if (has_lock == 0)
        return sql_fail(link, EBUSY, "an earlier try of this write is still under way", err);
    if (has_lock < 0 ||
        sql_ask(link, TABLES " AND INSTR(CAST(table_name AS BINARY), '" SQL_DRAFT_PREFIX "') = 1",
                NULL, &drafts, err) < 0)
        return error_status(err);
    for (uint32_t i = 0; i < drafts.rows; i++)
        if (drop_if_orphaned(link, sql_answer_row(&drafts, i)[0], err) < 0)
            return error_status(err);
    return 0;
}

static const struct sql_reader READER = {.list_all = TABLES,
                                         .list_one = TABLES NAMED("table_name"),
                                         .begin = begin_reading,
                                         .span = span,
                                         .key_prefix = "",
                                         .key_suffix = "",
                                         .operand = operand,
                                         .gives_raw_bytes = true};

static const struct sql_writer WRITER = {
    /* CREATE TABLE ends a transaction; this way the next statement starts another. */
    .begin = "SET autocommit = 0",
    .lock_name = "DO GET_LOCK(CONCAT('siftfs_', CRC32(DATABASE()), '_', CRC32(@v1)), 31536000)",
    .insert_new_prefix = "INSERT IGNORE",
    .insert_new_suffix = "",
    .table_options = " ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
    .cascades =
        "SELECT table_name FROM information_schema.referential_constraints"
        " WHERE unique_constraint_schema = DATABASE() AND table_name <> referenced_table_name"
        " AND delete_rule NOT IN ('RESTRICT', 'NO ACTION')" NAMED("referenced_table_name"),
    .declare = declare,
    .load_begin = maria_load_begin,
    .encode = maria_encode,
    .load_part = maria_load_part,
    .load_free = maria_load_free,
    .index_keys = index_keys,
    .claim_draft = claim_draft};

const struct sql_driver maria_driver = {
    .quote = '`',
    .connect = maria_connect,
    .disconnect = maria_disconnect,
    .run = maria_run,
    .describe = describe,
    .is_working = "SELECT 1 FROM DUAL WHERE IS_USED_LOCK(CONCAT('" ALIVE "', @v1)) AND NOT EXISTS"
                  " (SELECT 1 FROM information_schema.processlist WHERE id = CAST(@v1 AS UNSIGNED)"
                  " AND (command = 'Sleep' OR state LIKE 'Waiting for%'))",
    .reader = &READER,
    .writer = &WRITER};

static int open_source(const struct source_settings *settings, struct source **out,
                       struct error *err)
{
    SCOPED_ARENA arena = {0};
    if (maria_address_parse(settings, &arena, &(struct maria_address){0}, err) < 0 ||
        maria_start_library(err) < 0)
        return error_status(err);
    *out = (struct source *)sql_database_new(&maria_driver, settings, err);
    return *out ? 0 : error_status(err);
}

const struct scheme mysql_scheme = {.names = {"mysql", "mariadb"}, .open = open_source};
