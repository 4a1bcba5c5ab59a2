/*
 * A named source from sources=: a database or a store that shows in q/ and that a stage may write
 * to. Opening one contacts no server. Any thread may call; a delivery belongs to one thread.
 */
#pragma once

#include "engine/base/path.h"
#include "engine/io/catalog.h"

enum write_mode { WRITE_CREATE, WRITE_APPEND, WRITE_REPLACE, WRITE_UPSERT };

/* What the engine's join of a file with the rows to be upserted gives. */
enum match {
    /* For each old row, in order: the new row with its key, then a column that is missing if none.
     */
    MATCH_REPLACEMENTS,
    MATCH_ADDITIONS, /* the new rows whose keys no old row has */
};

/* One write of a stage. It outlasts its delivery. */
struct write_order {
    const char *path; /* below the source: a table, or a file whose name picks its format */
    enum write_mode mode;
    const char *const *keys; /* column names; no two rows share their values */
    uint32_t key_count;
    /* Column names. In a table, `replace` then replaces just the rows with their values. */
    const char *const *partitions;
    uint32_t partition_count;
    const char *family; /* or NULL */
    const char *schema; /* the text of an .avsc for a new Avro file; or NULL */
    const char *token;  /* letters and digits; the same only when this very write is tried again */
    /* Runs that join on the file as it is now, into a sink that writes no bytes. */
    int (*match)(const struct write_order *order, enum match match, const struct sink_type *sink,
                 const void *sink_settings, struct error *err);
};

/*
 * A write under way. The caller runs the rows through a sink made of the first four fields, and
 * then commits. Nothing shows at the destination before the commit, where it can promise that.
 */
struct delivery {
    const struct sink_type *sink;
    const void *sink_settings;
    const struct codec *compression; /* or NULL */
    struct output *output;           /* NULL if the sink writes no bytes */
    /* Makes the rows and the token durable together. */
    int (*commit)(struct delivery *delivery, struct error *err);
    void (*close)(struct delivery *delivery); /* undoes what was not committed */
};

/* A file under a name that nothing else has. It shows there, whole and durable, once finished. */
struct new_file {
    struct output *output;
    int (*finish)(struct new_file *file, struct error *err);
    void (*close)(struct new_file *file);
};

#define DRAFT_EXTENSION "draft"

/* What a crash may leave of a new file. */
static inline struct path draft_path_of(const char *path)
{
    return path_of("%.*s.%s." DRAFT_EXTENSION, (int)(path_base(path) - path), path,
                   path_base(path));
}

struct source {
    const char *name;
    bool writable;
    bool is_local;
    bool holds_tables; /* as against files, among which containers open as folders */
    struct store *store;
    /* Returns 1, with no delivery, if a write with this token has already been committed. */
    int (*deliver)(struct source *source, const struct catalog *catalog,
                   const struct write_order *order, struct delivery **out, struct error *err);
    /* Only where it holds files. The first makes any folders, and the path outlasts the file. */
    int (*create_file)(struct source *source, const char *path, struct new_file **out,
                       struct error *err);
    int (*remove_file)(struct source *source, const char *path,
                       struct error *err); /* if it is there */
    /*
     * Optional: has the server count a table's rows whose column is missing or is less than the
     * value. Returns 0 if it cannot compare them exactly, and otherwise 1.
     */
    int (*count_below)(struct source *source, const char *path, const char *column,
                       struct value value, int64_t *count, struct error *err);
    void (*close)(struct source *source);
};

/* A section of the sources file. Its strings outlast the source. */
struct source_settings {
    const char *name;
    const char *url;               /* with no password in it */
    const char *password;          /* or NULL */
    const char *ca_file;           /* or NULL, for the system's certificates */
    const char *keytab;            /* or NULL */
    const char *endpoint, *region; /* or NULL */
    unsigned timeout_seconds;      /* how long a server may stay silent */
    bool writable;
    const char *folder;        /* of the sources file: where relative paths start */
    const char *const *hidden; /* local paths that must never be read as data; ends with NULL */
};

struct scheme {
    const char *names[3];
    bool has_keytab, has_endpoint; /* which of those settings it takes; the second with `region` */
    int (*open)(const struct source_settings *settings, struct source **out, struct error *err);
};

/* The one that the path starts with, or NULL. */
struct source *catalog_source(const struct catalog *catalog, const char *path);
