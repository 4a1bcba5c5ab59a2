/* Requests to the REST gateway, and what reads and writes agree on. */
#pragma once

#include "formats/databases/hbase/protobuf.h"
#include "formats/stores/http/http.h"

#define KEY_COLUMN "row_key"
/* A row exists only through its cells, so one with no value gets this cell, which is never shown.
 */
#define EMPTY_ROW_QUALIFIER "_siftfs_empty_row"
/* Table attributes: the write that made the table, and its columns of bytes between slashes. */
#define TOKEN_ATTRIBUTE "siftfs.write"
#define BYTES_ATTRIBUTE "siftfs.bytes"

struct hbase {
    struct source source;
    struct store store;
    struct http_client client;
    pthread_mutex_t schema_lock; /* held from looking for a table to having made it */
};

struct hbase_call {
    const char *method;
    const char *table;    /* or "", for the list of tables */
    const char *resource; /* below the table; needs no escaping */
    struct text body;
    bool once;
    bool is_base64; /* the resource's row and columns are */
};

/* Fails unless the reply is a success. */
int hbase_call(struct hbase *hbase, struct hbase_call call, struct http_reply *reply,
               struct error *err);

/* hbase_call() in two halves. Starts zeroed, and may be used again. */
struct hbase_exchange {
    struct hbase_call call; /* its table and body last until the end */
    struct buffer url;
    struct http_call *pending; /* or NULL */
    struct http_reply reply;
};

int hbase_exchange_begin(struct hbase *hbase, struct hbase_call call,
                         struct hbase_exchange *exchange, struct error *err);
int hbase_exchange_end(struct hbase *hbase, struct hbase_exchange *exchange, struct error *err);
void hbase_exchange_free(struct hbase_exchange *exchange); /* cuts off what is under way */

/* Returns whether the table exists. */
int hbase_get_schema(struct hbase *hbase, const char *table, struct http_reply *schema,
                     struct error *err);
struct text hbase_attribute(struct text schema, const char *name);
int hbase_garbled(const struct hbase *hbase, const char *table, struct error *err);
bool hbase_is_table_name(const char *name);

/* A cell's column as a column's name, with %XX for bytes that a name cannot hold; and back. */
void hbase_name_append(struct buffer *name, struct text column);
void hbase_column_append(struct buffer *column, const char *name);
/* A row or a column in the resource of a call with `is_base64`. */
void hbase_base64_append(struct buffer *resource, struct text bytes);
/* How BYTES_ATTRIBUTE lists a column. */
void hbase_listed_append(struct buffer *list, struct text column);
/* Returns whether that attribute's `list` has the column. */
int hbase_is_listed(struct text list, struct text column, struct error *err);

int hbase_deliver(struct source *source, const struct catalog *catalog,
                  const struct write_order *order, struct delivery **out, struct error *err);
