/*
 * The stream of a table: one state of it, read through as many connections as can share that. Where
 * none can, or the server has no more to give, readers take turns. Any thread may take and return.
 */
#pragma once

#include "formats/databases/sql/database.h"

struct sql_snapshot {
    struct stream base;
    struct sql_database *database;
    const char *path;
    /* These do not change once a link has been taken. */
    struct sql_table table;
    int128 least_key, greatest_key;
    struct buffer shared; /* what a connection needs to join; empty if none can */

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t returned;
    struct sql_link *idle;
    unsigned links, most_links;
    struct error failure; /* which spoiled a link, and perhaps the state with it */
};

/* Contacts no server. */
int sql_snapshot_new(struct sql_database *database, const char *path, struct stream **out,
                     struct error *err);
/* Fills in `table` as it is now, with no transaction. */
int sql_snapshot_describe(struct sql_snapshot *snapshot, struct error *err);
int sql_snapshot_take(struct sql_snapshot *snapshot, struct sql_link **out, struct error *err);
/* `outcome` is the error, set or not, of what was done with the link. */
void sql_snapshot_return(struct sql_snapshot *snapshot, struct sql_link *link,
                         const struct error *outcome);
