#include "formats/databases/sqlite/scheme.h"

#include "engine/base/waiting.h"
#include "formats/databases/sql/database.h"
#include "formats/databases/sql/replace.h"
#include "formats/databases/sqlite/affinity.h"
#include "formats/databases/sqlite/insert.h"
#include "formats/databases/sqlite/storage.h"
#include "formats/databases/sqlite/tables.h"
#include "formats/sources/url.h"

#include <stdlib.h>
#include <unistd.h>

enum { LOCK_POLL_MILLIS = 10 };

struct sqlite_link {
    struct sql_link base;
    sqlite3 *db;
    bool holds_lock;
    unsigned polls;
};

static _Atomic int writers; /* the links that hold a lock */

static const struct sql_driver DRIVER;

static sqlite3 *db_of(const struct sql_link *link)
{
    return ((const struct sqlite_link *)link)->db;
}

static void count_writer(struct sqlite_link *link, bool holds_lock)
{
    writers += holds_lock - link->holds_lock;
    link->holds_lock = holds_lock;
}

/* Another stage's write will end, however long it takes. Anyone else gets the timeout. */
static int wait_for_lock(void *context, int polls)
{
    struct sqlite_link *link = context;
    link->polls = polls && writers == link->holds_lock ? link->polls + 1 : 0;
    if (cancel_is_requested() ||
        link->polls > link->base.settings->timeout_seconds * (1000 / LOCK_POLL_MILLIS))
        return false;
    sqlite3_sleep(LOCK_POLL_MILLIS);
    return true;
}

static int visit_row(sqlite3_stmt *prepared, const struct sql_statement *statement,
                     struct error *err)
{
    SCOPED_BUFFER fields = {0};
    for (int i = 0; i < sqlite3_column_count(prepared); i++) {
        const char *data = (const char *)sqlite3_column_text(prepared, i);
        struct text field = {data, (size_t)sqlite3_column_bytes(prepared, i)};
        fields.failed |= !data && sqlite3_column_type(prepared, i) != SQLITE_NULL;
        buffer_append(&fields, &field, sizeof field);
    }
    return fields.failed ? error_no_memory(err)
                         : statement->visit(statement->context, BUFFER_ITEMS(&fields, struct text),
                                            (uint32_t)BUFFER_COUNT(&fields, struct text), err);
}

static int run(struct sql_link *link, const struct sql_statement *statement, struct error *err)
{
    SCOPED_STATEMENT *prepared = NULL;
    int step = sqlite3_prepare_v2(db_of(link), statement->text, -1, &prepared, NULL);
    for (int i = 0; step == SQLITE_OK && statement->values && statement->values[i]; i++)
        step = sqlite3_bind_text(prepared, i + 1, statement->values[i], -1, SQLITE_STATIC);
    while ((step == SQLITE_OK || step == SQLITE_ROW) &&
           (step = sqlite3_step(prepared)) == SQLITE_ROW)
        if (statement->visit && visit_row(prepared, statement, err) < 0)
            return error_status(err);
    count_writer((struct sqlite_link *)link,
                 sqlite3_txn_state(db_of(link), "main") == SQLITE_TXN_WRITE);
    link->changed_rows = (uint64_t)sqlite3_changes(db_of(link));
    return step == SQLITE_DONE ? 0 : sqlite_fail(db_of(link), link->settings->name, err);
}

/* The settings' url has been replaced by the file's path. */
static int open_link(const struct source_settings *settings, struct sql_link **out,
                     struct error *err)
{
    struct sqlite_link *link = malloc(sizeof *link);
    if (!link)
        return error_no_memory(err);
    *link = (struct sqlite_link){.base = {.driver = &DRIVER, .settings = settings}};
    *out = &link->base;
    if (sqlite_connect(settings->url, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, settings->name,
                       &link->db, err) < 0)
        return error_status(err);
    sqlite3_busy_handler(link->db, wait_for_lock, link);
    /* Readers are locked out from when the first page spills, so put that off. */
    if (sql_run(&link->base, "PRAGMA cache_size = -32768", err) < 0)
        return error_status(err);
    return sql_run(&link->base, "PRAGMA foreign_keys = ON", err);
}

static void close_link(struct sql_link *link)
{
    sqlite3_close(db_of(link));
    count_writer((struct sqlite_link *)link, false);
    free(link);
}

enum { NAME, TYPE, IS_TABLE, HAS_TRIGGERS, RESOLVES_CONFLICTS };
/* In a STRICT table, ANY is as no type. */
static const char FIND_COLUMNS[] =
    "SELECT c.name, iif(t.strict AND upper(c.type) = 'ANY', '', c.type), t.type = 'table',"
    " EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE),"
    " EXISTS (SELECT 1 FROM sqlite_schema WHERE name = t.name AND sql LIKE '%on%conflict%')"
    " FROM pragma_table_list t, pragma_table_info(t.name, 'main') c"
    " WHERE t.schema = 'main' AND t.name = ?1 COLLATE NOCASE ORDER BY c.cid";

#define FIND_CASCADES                                                                              \
    "SELECT t.name FROM sqlite_schema t, pragma_foreign_key_list(t.name) k"                        \
    " WHERE t.type = 'table' AND k.\"table\" = ?1 COLLATE NOCASE"                                  \
    " AND k.on_delete NOT IN ('RESTRICT', 'NO ACTION')"
#define TO_OTHER_TABLES " AND t.name <> ?1 COLLATE NOCASE"

static int describe(struct sql_link *link, const char *name, struct sql_table *table,
                    struct error *err)
{
    SCOPED_SQL_ANSWER answer = {0};
    struct arena *arena = &table->arena;
    if (sql_ask(link, FIND_COLUMNS, SQL_VALUES(name), &answer, err) < 0)
        return error_status(err);
    table->quoted = sql_quoted(link->driver, name, arena);
    table->own_name = arena_copy(arena, text_of(name));
    table->exists = answer.rows;
    if (answer.rows) {
        const char *const *row = sql_answer_row(&answer, 0);
        table->unwritable =
            *row[IS_TABLE] == '1' ? NULL : "is a view or a virtual table; write to a table";
        table->may_skip_rows = *row[HAS_TRIGGERS] == '1';
        /* Only where needed, since it also overrides the statements in the table's triggers. */
        table->on_conflict = *row[RESOLVES_CONFLICTS] == '1' ? " OR ABORT" : NULL;
    }
    table->columns = ARENA_NEW(arena, struct sql_column, answer.rows + 1);
    for (; table->columns && table->width < answer.rows; table->width++) {
        const char *const *row = sql_answer_row(&answer, table->width);
        table->columns[table->width] = sqlite_column_of(row[NAME], row[TYPE], arena);
    }
    return arena->failed ? error_no_memory(err) : 0;
}

static void declare(struct sql_link *link, const struct summary *summary, uint32_t key_count,
                    struct buffer *sql)
{
    buffer_printf(sql, "%s", sqlite_declared_type(summary));
}

static int begin_writing(struct sql_link *link, struct error *err)
{
    return sql_run(link, "BEGIN IMMEDIATE", err);
}

/* Keys are checked at the commit, so that a table's rows may refer to each other in any order. */
static int replace_begin(struct sql_link *link, const struct sql_table *table, struct error *err)
{
    if (sql_refuse_cascades(link, table,
                            table->replaced ? FIND_CASCADES : FIND_CASCADES TO_OTHER_TABLES,
                            err) < 0 ||
        sql_run(link, "PRAGMA defer_foreign_keys = ON", err) < 0)
        return error_status(err);
    return sql_delete_rows(link, table, err);
}

static int load_begin(struct sql_link *link, struct sql_load *load, struct error *err)
{
    return sqlite_inserter_open(db_of(link), link, load, err);
}

static const struct sql_writer WRITER = {.begin = begin_writing,
                                         .insert_new_prefix = "INSERT OR IGNORE",
                                         .insert_new_suffix = "",
                                         .table_options = "",
                                         .staged_options = "",
                                         .insert_options = "",
                                         .staging_drops_collations = true,
                                         .locks_out_readers = true,
                                         .declare = declare,
                                         .replace_begin = replace_begin,
                                         .load_begin = load_begin,
                                         .encode = sqlite_encode,
                                         .load_part = sqlite_load_part,
                                         .load_free = sqlite_load_free};

static const struct sql_driver DRIVER = {.quote = '`',
                                         .connect = open_link,
                                         .disconnect = close_link,
                                         .run = run,
                                         .describe = describe,
                                         .writer = &WRITER};

static const struct source_settings *settings_of(struct store *store)
{
    return &CONTAINER_OF(store, struct sql_database, store)->settings;
}

static int stat_table(struct store *store, const char *path, struct store_entry *out,
                      struct error *err)
{
    return sqlite_tables_stat(settings_of(store)->url, path, settings_of(store)->name, out, err);
}

struct relay {
    store_visitor *visit;
    void *context;
};

static int hide_commit_tokens(void *context, const char *name, const struct store_entry *entry)
{
    const struct relay *relay = context;
    return strcmp(name, SQL_COMMIT_TOKENS) != 0 ? relay->visit(relay->context, name, entry) : 0;
}

/* The first write makes the file. */
static int list(struct store *store, const char *path, store_visitor *visit, void *context,
                struct error *err)
{
    const struct source_settings *settings = settings_of(store);
    if (*path)
        return error_set(err, ENOENT, "%s/%s is not a folder", settings->name, path);
    if (settings->writable && access(settings->url, F_OK) < 0 && errno == ENOENT)
        return 0;
    return sqlite_tables_list(settings->url, settings->name, hide_commit_tokens,
                              &(struct relay){visit, context}, err);
}

static int open_table(struct store *store, const char *path, struct stream **out, struct error *err)
{
    return sqlite_tables_open(settings_of(store)->url, path, settings_of(store)->name, out, err);
}

static int open_source(const struct source_settings *settings, struct source **out,
                       struct error *err)
{
    struct sql_database *database = sql_database_new(&DRIVER, settings, err);
    if (!database)
        return error_status(err);
    const char *file = database->settings.url = url_local_path(settings, &database->arena, err);
    if (file && !settings->writable && access(file, R_OK) < 0)
        error_record_errno(err, "open", file);
    if (err->code) {
        database->source.close(&database->source);
        return error_status(err);
    }
    database->store = (struct store){.stat = stat_table, .list = list, .open = open_table};
    database->source.is_local = true;
    *out = &database->source;
    return 0;
}

const struct scheme sqlite_scheme = {.names = {"sqlite"}, .open = open_source};
