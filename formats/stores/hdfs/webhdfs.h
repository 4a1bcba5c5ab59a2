/* The WebHDFS operations that reads and writes share. Paths are below the source's folder. */
#pragma once

#include "formats/stores/http/http.h"

struct hdfs {
    struct source source;
    struct store store;
    struct http_client client;
    const char *prefix; /* of the service, before /webhdfs/v1 */
    const char *root;
    const char *user;
    pthread_mutex_t merge_lock; /* held by a write from reading the old rows to replacing them */
};

struct hdfs_status {
    struct store_entry entry;
    uint64_t replication; /* 0 if it is erasure coded */
    unsigned permission;
    bool has_acl;
    bool may_be_open; /* set by hdfs_find_synced() */
    char group[256];
};

struct hdfs_call {
    const char *method;
    const char *path;
    const char *operation; /* with any parameters that need no escaping */
    const char *name;      /* of one more parameter; or NULL */
    const char *value;
    bool once;
    bool measures;       /* as in an http_request */
    bool gives_location; /* the reply says where the bytes go or come from, and is not followed */
};

typedef int hdfs_visitor(void *context, const char *name, const struct hdfs_status *status);

/* Fails unless the reply is a success, or the location that was asked for. */
int hdfs_call(struct hdfs *hdfs, struct hdfs_call call, struct http_reply *reply,
              struct error *err);
/* For a call whose reply tells nothing. */
int hdfs_do(struct hdfs *hdfs, struct hdfs_call call, struct error *err);
/* Fails with what an unsuccessful reply says. */
int hdfs_refusal(const struct hdfs *hdfs, const char *path, const struct http_reply *reply,
                 struct error *err);
/* Returns whether the path exists. If not, the status is zeroed. */
int hdfs_find(struct hdfs *hdfs, const char *path, struct hdfs_status *out, struct error *err);
int hdfs_list(struct hdfs *hdfs, const char *path, hdfs_visitor *visit, void *context,
              struct error *err);
/* Returns whether some program has the file open for writing. */
int hdfs_is_open(struct hdfs *hdfs, const char *path, struct error *err);

/* Of a file, or of all that a folder holds. */
struct hdfs_usage {
    uint64_t length;
    uint64_t space; /* of every replica, with an unfinished block counted as full */
};

int hdfs_get_usage(struct hdfs *hdfs, const char *path, struct hdfs_usage *out, struct error *err);
/* Appends the entries that the permission does not show, each after a comma. */
int hdfs_get_acl(struct hdfs *hdfs, const char *path, struct buffer *entries, struct error *err);
/* Whether HDFS allows the path at all. */
bool hdfs_is_legal(const char *path);
/* Refuses to write to one that it does not. */
int hdfs_check_path(const char *path, struct error *err);

int hdfs_stream_open(struct hdfs *hdfs, const char *path, struct stream **out, struct error *err);
int hdfs_deliver(struct source *source, const struct catalog *catalog,
                 const struct write_order *order, struct delivery **out, struct error *err);
int hdfs_create_file(struct source *source, const char *path, struct new_file **out,
                     struct error *err);
int hdfs_remove_file(struct source *source, const char *path, struct error *err);
