/* A database as a source, with the few connections that it keeps between uses. */
#pragma once

#include "formats/databases/sql/link.h"

#include <pthread.h>

struct sql_database {
    struct source source;
    struct store store;
    const struct sql_driver *driver;
    struct source_settings settings;
    pthread_mutex_t lock;
    struct sql_link *idle; /* under the lock */
    unsigned idle_count;
    struct arena arena;
};

/* NULL when memory runs out. Without driver->reader, the caller fills in `store`. */
struct sql_database *sql_database_new(const struct sql_driver *driver,
                                      const struct source_settings *settings, struct error *err);

typedef int sql_step(struct sql_link *link, void *context, struct error *err);

/*
 * Does a step that is safe to repeat, and tries it again a few times if the connection breaks. On
 * success the caller has the link, to give back or to disconnect.
 */
int sql_database_try(struct sql_database *database, sql_step *step, void *context,
                     struct sql_link **out, struct error *err);
/* Takes a link that is outside any transaction, and sets it to NULL. */
void sql_database_give_back(struct sql_database *database, struct sql_link **link);

/* A table's name from an entry's, in which %2F is a slash and %25 a percent sign. */
const char *sql_table_name(const char *entry, struct arena *arena);
