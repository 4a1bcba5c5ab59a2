#include "formats/databases/sql/database.h"

#include "engine/base/clock.h"
#include "engine/base/percent.h"
#include "engine/base/utf8.h"
#include "engine/base/waiting.h"
#include "formats/databases/sql/count.h"
#include "formats/databases/sql/delivery.h"
#include "formats/databases/sql/scan.h"
#include "formats/databases/sql/snapshot.h"

#include <stdlib.h>

enum { MOST_IDLE_LINKS = 4, MOST_RETRIES = 2, RETRY_PAUSE_MILLIS = 60 };

static struct sql_link *take_idle(struct sql_database *database)
{
    pthread_mutex_lock(&database->lock);
    struct sql_link *link = database->idle;
    if (link) {
        database->idle = link->next;
        database->idle_count--;
    }
    pthread_mutex_unlock(&database->lock);
    return link;
}

void sql_database_give_back(struct sql_database *database, struct sql_link **link)
{
    pthread_mutex_lock(&database->lock);
    if (*link && (*link)->health == SQL_READY && database->idle_count < MOST_IDLE_LINKS) {
        (*link)->next = database->idle;
        database->idle = *link;
        database->idle_count++;
        *link = NULL;
    }
    pthread_mutex_unlock(&database->lock);
    sql_disconnect(link);
}

int sql_database_try(struct sql_database *database, sql_step *step, void *context,
                     struct sql_link **out, struct error *err)
{
    for (long retries = 0, stale = 0;;) {
        struct error failure = {0};
        struct sql_link *link = stale < MOST_IDLE_LINKS ? take_idle(database) : NULL;
        bool was_idle = link != NULL;
        if ((link || sql_connect(database->driver, &database->settings, &link, &failure) == 0) &&
            step(link, context, &failure) >= 0) {
            *out = link;
            return 0;
        }
        bool was_lost = link && link->health == SQL_LOST;
        sql_disconnect(&link);
        if (!was_lost || cancel_is_requested() || (!was_idle && ++retries > MOST_RETRIES))
            return error_copy(err, &failure);
        stale += was_idle;
        waiting_begin();
        nanosleep(&(struct timespec){.tv_nsec = retries * RETRY_PAUSE_MILLIS * NANOS_PER_MILLI},
                  NULL);
        waiting_end();
    }
}

const char *sql_table_name(const char *entry, struct arena *arena)
{
    char *name = arena_copy(arena, text_of(entry)), *to = name;
    for (const char *at = entry; name && *at; at++) {
        bool is_slash = !strncmp(at, "%2F", 3);
        *to++ = (char)(is_slash ? '/' : *at);
        at += is_slash || !strncmp(at, "%25", 3) ? 2 : 0;
    }
    if (name)
        *to = '\0';
    return name;
}

static struct sql_database *of_store(struct store *store)
{
    return CONTAINER_OF(store, struct sql_database, store);
}

struct table_list {
    const char *name; /* or NULL for all */
    struct sql_answer answer;
};

static int ask_for_tables(struct sql_link *link, void *context, struct error *err)
{
    struct table_list *tables = context;
    const struct sql_reader *reader = link->driver->reader;
    tables->answer.cells.size = tables->answer.rows = 0;
    return sql_ask(link, tables->name ? reader->list_one : reader->list_all,
                   SQL_VALUES(tables->name), &tables->answer, err);
}

static int list_tables(struct store *store, struct table_list *tables, struct error *err)
{
    struct sql_link *link = NULL;
    int status = sql_database_try(of_store(store), ask_for_tables, tables, &link, err);
    sql_database_give_back(of_store(store), &link);
    return status;
}

static struct store_entry entry_of(const char *const *row)
{
    return (struct store_entry){.kind = ENTRY_FILE,
                                .access = ACCESS_LIVE,
                                .format = &sql_format,
                                .identity.size = row[1] ? strtoull(row[1], NULL, 10) : 0};
}

static int no_table(struct store *store, const char *path, struct error *err)
{
    return error_set(err, ENOENT, "%s has no table \"%s\"", of_store(store)->source.name,
                     excerpt_of(text_of(path)).text);
}

static int stat_table(struct store *store, const char *path, struct store_entry *out,
                      struct error *err)
{
    if (strchr(path, '/') || utf8_valid_prefix(text_of(path)) < strlen(path))
        return no_table(store, path, err);
    struct table_list tables = {0};
    tables.name = sql_table_name(path, &tables.answer.arena);
    int status = tables.name ? list_tables(store, &tables, err) : error_no_memory(err);
    if (status == 0 && !tables.answer.rows)
        status = no_table(store, path, err);
    if (status == 0)
        *out = entry_of(sql_answer_row(&tables.answer, 0));
    sql_answer_free(&tables.answer);
    return status;
}

static int list(struct store *store, const char *path, store_visitor *visit, void *context,
                struct error *err)
{
    if (*path)
        return no_table(store, path, err);
    struct table_list tables = {0};
    SCOPED_BUFFER name = {0};
    int status = list_tables(store, &tables, err);
    for (uint32_t i = 0; status == 0 && i < tables.answer.rows; i++) {
        const char *const *row = sql_answer_row(&tables.answer, i);
        if (!row[0] || !strncmp(row[0], SQL_OWN_PREFIX, strlen(SQL_OWN_PREFIX)))
            continue;
        name.size = 0;
        percent_encode(&name, text_of(row[0]), "/%");
        struct store_entry entry = entry_of(row);
        status = name.failed ? error_no_memory(err) : visit(context, name.data, &entry);
    }
    sql_answer_free(&tables.answer);
    return status;
}

static int open_table(struct store *store, const char *path, struct stream **out, struct error *err)
{
    return sql_snapshot_new(of_store(store), path, out, err);
}

static void close_source(struct source *source)
{
    struct sql_database *database = (struct sql_database *)source;
    for (struct sql_link *link; (link = take_idle(database));)
        sql_disconnect(&link);
    arena_free(&database->arena);
    free(database);
}

struct sql_database *sql_database_new(const struct sql_driver *driver,
                                      const struct source_settings *settings, struct error *err)
{
    struct sql_database *database = malloc(sizeof *database);
    if (!database) {
        error_no_memory(err);
        return NULL;
    }
    *database =
        (struct sql_database){.source = {.name = settings->name,
                                         .writable = settings->writable,
                                         .holds_tables = true,
                                         .store = &database->store,
                                         .deliver = sql_deliver,
                                         .count_below = driver->reader ? sql_count_below : NULL,
                                         .close = close_source},
                              .store = {stat_table, list, open_table},
                              .driver = driver,
                              .settings = *settings,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    return database;
}
