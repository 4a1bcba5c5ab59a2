#include "formats/databases/sqlite/scheme.h"

#include "engine/base/waiting.h"
#include "engine/values/number.h"
#include "formats/databases/sql/convert.h"
#include "formats/databases/sql/database.h"
#include "formats/databases/sqlite/insert.h"
#include "formats/databases/sqlite/tables.h"
#include "formats/sources/url.h"

#include <math.h>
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

/* The first word that a declared type holds decides, in the order of SQLite's own rules. */
static enum sql_kind kind_of(const char *type)
{
    static const struct {
        const char *word;
        enum sql_kind kind;
    } kinds[] = {{"INT", SQL_INTEGER},     {"CHAR", SQL_TEXT},       {"CLOB", SQL_TEXT},
                 {"TEXT", SQL_TEXT},       {"BLOB", SQL_BYTES},      {"REAL", SQL_DOUBLE},
                 {"FLOA", SQL_DOUBLE},     {"DOUB", SQL_DOUBLE},     {"BOOL", SQL_BOOL},
                 {"DATETIME", SQL_TIME},   {"TIMESTAMP", SQL_TIME},  {"DATE", SQL_DATE},
                 {"DECIMAL", SQL_DECIMAL}, {"NUMERIC", SQL_DECIMAL}, {"JSON", SQL_JSON}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcasestr(type, kinds[i].word))
            return kinds[i].kind;
    return SQL_ANY;
}

static int describe(struct sql_link *link, const char *name, struct sql_table *table,
                    struct error *err)
{
    SCOPED_SQL_ANSWER answer = {0};
    struct arena *arena = &table->arena;
    if (sql_ask(link,
                "SELECT c.name, c.type, t.type = 'table' FROM pragma_table_list t,"
                " pragma_table_info(t.name, 'main') c"
                " WHERE t.schema = 'main' AND t.name = ?1 COLLATE NOCASE ORDER BY c.cid",
                SQL_VALUES(name), &answer, err) < 0)
        return error_status(err);
    table->quoted = sql_quoted(link->driver, name, arena);
    table->own_name = arena_copy(arena, text_of(name));
    table->exists = answer.rows;
    if (answer.rows && *sql_answer_row(&answer, 0)[2] != '1')
        table->unwritable = "is a view or a virtual table; write to a table";
    table->columns = ARENA_NEW(arena, struct sql_column, answer.rows + 1);
    for (; table->columns && table->width < answer.rows; table->width++) {
        const char *const *row = sql_answer_row(&answer, table->width);
        table->columns[table->width] =
            (struct sql_column){.name = arena_copy(arena, text_of(row[0])),
                                .type = arena_copy(arena, text_of(row[1])),
                                .kind = kind_of(row[1]),
                                .scale = SQL_ANY_SCALE};
    }
    return arena->failed ? error_no_memory(err) : 0;
}

static void declare(struct sql_link *link, const struct summary *summary, uint32_t key_count,
                    struct buffer *sql)
{
    buffer_printf(sql, "%s", sqlite_declared_type(summary));
}

static int load_begin(struct sql_link *link, struct sql_load *load, struct error *err)
{
    SCOPED_ARENA arena = {0};
    const char **names = ARENA_NEW(&arena, const char *, load->width);
    if (!names)
        return error_no_memory(err);
    for (uint32_t column = 0; column < load->width; column++)
        names[column] = load->columns[column].name;
    struct sqlite_inserter *inserter = NULL;
    int status = sqlite_inserter_open(db_of(link), load->name, names, load->width,
                                      link->settings->name, &inserter, err);
    load->state = inserter;
    return status;
}

/* A type that SQLite does not know, such as STRING or UUID, makes a number of any text it can. */
static bool would_change_text(const struct sql_column *column, struct value value)
{
    if (column->kind != SQL_ANY || !*column->type || !value_is_text(value) ||
        !strcasecmp(column->type, "ANY"))
        return false;
    SCOPED_ARENA arena = {0};
    struct value number;
    struct value_room room;
    struct text text = value_bytes(value);
    if (memchr(text.data, ',', text.size) ||
        number_read(text, DIALECT_POINT, &arena, &number) != READ_OK)
        return false;
    return number.type != VALUE_DECIMAL || number.scale ||
           !text_equal(value_text(number, &room), text);
}

/* A column that takes numbers turns a decimal into a double, even if it is given as text. */
static int encode(const struct sql_load *load, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    for (uint32_t row = 0; row < cells->rows; row++) {
        for (uint32_t place = 0; place < cells->columns; place++) {
            const struct sql_column *column = &load->columns[place];
            struct value value = cells_column(cells, place)[row];
            if (would_change_text(column, value))
                return sql_refuse(column, value, "which only a TEXT column keeps whole", err);
            bool takes_number = value_is_number(value) && column->kind != SQL_TEXT;
            if (takes_number && value.type == VALUE_DOUBLE && isnan(value.real))
                return sql_refuse(column, value, "which SQLite cannot store", err);
            if (takes_number &&
                (value.type == VALUE_WIDE || (value.type == VALUE_DECIMAL && value.scale))) {
                if (number_survives_as_double(value))
                    value = value_double(number_to_double(value));
                else if (*column->type)
                    return sql_refuse(column, value, "which only a TEXT column keeps whole", err);
            }
            sql_append_bound(part, column, value);
        }
    }
    return 0;
}

static int load_part(struct sql_link *link, struct sql_load *load, struct text part,
                     struct error *err)
{
    return sqlite_inserter_add(load->state, part, err);
}

static void load_free(struct sql_load *load)
{
    sqlite_inserter_close(load->state);
}

static const struct sql_writer WRITER = {
    .begin = "BEGIN IMMEDIATE",
    .insert_new_prefix = "INSERT OR IGNORE",
    .insert_new_suffix = "",
    .table_options = "",
    .cascades = "SELECT t.name FROM sqlite_schema t, pragma_foreign_key_list(t.name) k"
                " WHERE t.type = 'table' AND k.\"table\" = ?1 COLLATE NOCASE"
                " AND t.name <> ?1 COLLATE NOCASE AND k.on_delete NOT IN ('RESTRICT', 'NO ACTION')",
    .locks_out_readers = true,
    .declare = declare,
    .load_begin = load_begin,
    .encode = encode,
    .load_part = load_part,
    .load_free = load_free};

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
    *out = &database->source;
    return 0;
}

const struct scheme sqlite_scheme = {.names = {"sqlite"}, .open = open_source};
