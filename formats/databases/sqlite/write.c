/*
 * out.sqlite. SQLite makes the empty database, and the table's pages are then laid out directly:
 * the workers encode whole records, where INSERT would leave all of the work to one thread.
 */
#include "engine/base/suffix.h"
#include "engine/values/names.h"
#include "formats/databases/sqlite/database.h"
#include "formats/databases/sqlite/pages.h"
#include "formats/databases/sqlite/record.h"
#include "formats/databases/sqlite/sqlite.h"
#include "formats/databases/sqlite/storage.h"

#define LABEL "out.sqlite"

/* SQLite tells no two names apart by case, so a later one gets a suffix. */
static const char **distinct_names(const struct sink *sink, struct arena *arena, struct error *err)
{
    SCOPED_NAMES taken = {0};
    const char **names = ARENA_NEW(arena, const char *, sink->width);
    for (uint32_t column = 0; names && column < sink->width; column++) {
        const char *name = sink->names[column];
        if (names_has(&taken, text_of(name)))
            name = name_with_suffix(name, &(unsigned){1}, names_has, &taken, arena);
        if ((name ? names_add(&taken, text_of(name), err) : error_no_memory(err)) < 0)
            return NULL;
        names[column] = name;
    }
    if (!names)
        error_no_memory(err);
    return names;
}

static int create_table(const struct sink *sink, sqlite3 *db, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER sql = {0};
    int most = sqlite3_limit(db, SQLITE_LIMIT_COLUMN, -1);
    if (!sink->width || sink->width > (uint32_t)most)
        return error_set(err, EINVAL, "the result has %u columns, and an SQLite table has 1 to %d",
                         sink->width, most);
    const char **names = distinct_names(sink, &arena, err);
    if (!names)
        return error_status(err);
    buffer_printf(&sql, "PRAGMA page_size=%d; PRAGMA auto_vacuum=NONE; CREATE TABLE result",
                  SQLITE_PAGE_BYTES);
    for (uint32_t column = 0; column < sink->width; column++) {
        buffer_printf(&sql, column ? ", " : " (");
        sqlite_append_name(&sql, names[column]);
        buffer_printf(&sql, " %s", sqlite_declared_type(&sink->summaries[column]));
    }
    buffer_printf(&sql, ")");
    if (sql.failed)
        return error_no_memory(err);
    return sqlite3_exec(db, sql.data, NULL, NULL, NULL) ? sqlite_fail(db, LABEL, err) : 0;
}

static int begin_pages(struct sink *sink, sqlite3 *db, struct error *err)
{
    int64_t root;
    if (create_table(sink, db, err) < 0)
        return error_status(err);
    if (!sqlite_ask(db, "SELECT rootpage FROM sqlite_schema", &root))
        return sqlite_fail(db, LABEL, err);
    sqlite3_int64 size;
    char *empty = (char *)sqlite3_serialize(db, "main", &size, 0);
    if (!empty)
        return error_no_memory(err);
    sink->state = sqlite_pages_open((struct text){empty, (size_t)size}, (uint32_t)root,
                                    sink->scratch_folder, err);
    sqlite3_free(empty);
    return sink->state ? 0 : error_status(err);
}

static int begin(struct sink *sink, struct error *err)
{
    sqlite3 *db;
    if (sqlite_connect(":memory:", SQLITE_OPEN_READWRITE, LABEL, &db, err) < 0)
        return error_status(err);
    int status = begin_pages(sink, db, err);
    sqlite3_close(db);
    return status;
}

static int append(struct sink *sink, struct text part, struct error *err)
{
    return sqlite_pages_add(sink->state, part, err);
}

static int commit(struct sink *sink, struct error *err)
{
    return sqlite_pages_write(sink->state, sink->output, err);
}

static void release(struct sink *sink)
{
    sqlite_pages_close(sink->state);
}

const struct sink_type sqlite_sink = {.extension = "sqlite",
                                      .needs_summaries = true,
                                      .begin = begin,
                                      .encode_columns = sqlite_records_encode,
                                      .append = append,
                                      .commit = commit,
                                      .release = release,
                                      .writes_alike = sqlite_stores_alike};
