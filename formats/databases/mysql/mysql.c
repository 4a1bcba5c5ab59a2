/* What MySQL's catalog says of a table, and the SQL that is its own. */
#include "formats/databases/mysql/mysql.h"

#include "engine/base/limits.h"
#include "formats/databases/mysql/address.h"
#include "formats/databases/mysql/catalog.h"
#include "formats/databases/mysql/columns.h"
#include "formats/databases/mysql/connection.h"
#include "formats/databases/mysql/drafts.h"
#include "formats/databases/mysql/insert.h"
#include "formats/databases/mysql/replace.h"
#include "formats/databases/sql/database.h"

enum {
    MOST_SCALE = 30,
    KEY_CHARACTERS = 760, /* what an index of 3,072 bytes holds, with room for other types */
};

static const char FIND_TABLE[] = "SELECT table_type = 'VIEW', (SELECT transactions = 'YES' FROM"
                                 " information_schema.engines e WHERE e.engine = t.engine)"
                                 " FROM information_schema.tables t" MARIA_HERE MARIA_NAMED;

static const char FIND_KEY[] =
    "SELECT column_name FROM information_schema.statistics" MARIA_HERE MARIA_NAMED
    " AND index_name = 'PRIMARY' ORDER BY seq_in_index";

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
    table->quoted = sql_quoted(link->driver, name, &table->arena);
    table->own_name = table->lock_name = arena_copy(&table->arena, text_of(name));
    if (table->arena.failed)
        return error_no_memory(err);
    if (sql_ask(link, FIND_TABLE, SQL_VALUES(name), &found, err) <= 0)
        return err->code ? error_status(err) : 0;
    const char *const *row = sql_answer_row(&found, 0);
    bool is_view = *row[0] == '1';
    table->exists = true;
    if (is_view || !row[1] || *row[1] != '1')
        table->unwritable = is_view ? "is a view; write to a table"
                                    : "has a storage engine that cannot undo a failed write; "
                                      "change it to InnoDB";
    if (maria_describe_columns(link, table, err) < 0 || describe_key(link, table, err) < 0)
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

static void operand(const struct sql_column *column, uint32_t number, struct text value,
                    struct buffer *sql)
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

/* A server may refuse any table that has no primary key. */
static void index_keys(const struct sql_load *load, struct buffer *sql)
{
    uint32_t count = 0;
    buffer_printf(sql, " (" SQL_OWN_PREFIX "row BIGINT AUTO_INCREMENT PRIMARY KEY");
    for (const struct sql_column *column = load->columns; column < load->columns + load->width;
         column++) {
        if (!column->is_key)
            continue;
        buffer_printf(sql, count++ ? "," : ", INDEX (");
        sql_append_name(sql, &maria_driver, column->name);
        buffer_printf(sql, "%s", column->code == MARIA_NEEDS_KEY_LENGTH ? "(63)" : "");
    }
    buffer_printf(sql, count ? "))" : ")");
}

/* CREATE TABLE ends a transaction; this way the next statement starts another. */
static int begin_writing(struct sql_link *link, struct error *err)
{
    return sql_run(link, "SET autocommit = 0", err);
}

static const struct sql_reader READER = {.list_all = MARIA_TABLES,
                                         .list_one = MARIA_TABLES MARIA_NAMED,
                                         .begin = begin_reading,
                                         .span = span,
                                         .key_prefix = "",
                                         .key_suffix = "",
                                         .operand = operand,
                                         .gives_raw_bytes = true};

static const struct sql_writer WRITER = {
    .begin = begin_writing,
    .lock = "DO GET_LOCK(CONCAT('siftfs_', CRC32(" MARIA_FOLDED(
        "DATABASE()") "), '_', CRC32(" MARIA_FOLDED("@v1") ")), 31536000)",
    .insert_new_prefix = "INSERT IGNORE",
    .insert_new_suffix = "",
    .table_options = " ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
    .staged_options = "",
    .insert_options = "",
    .declare = declare,
    .replace_begin = maria_replace_begin,
    .replace_end = maria_replace_end,
    .load_begin = maria_load_begin,
    .encode = maria_encode,
    .load_part = maria_load_part,
    .load_free = maria_load_free,
    .index_keys = index_keys,
    .claim_draft = maria_claim_draft,
    .check_rename = maria_check_rename};

const struct sql_driver maria_driver = {
    .quote = '`',
    .connect = maria_connect,
    .disconnect = maria_disconnect,
    .run = maria_run,
    .describe = describe,
    .is_working =
        "SELECT 1 FROM DUAL WHERE IS_USED_LOCK(CONCAT('" MARIA_ALIVE "', @v1)) AND NOT EXISTS"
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
