/* What differs between SQL databases. The rest of this folder is what they share. */
#pragma once

#include "engine/io/source.h"

enum sql_kind {
    SQL_TEXT, /* also every type that is read and written as it prints */
    SQL_BOOL,
    SQL_INTEGER,
    SQL_DECIMAL,
    SQL_DOUBLE,
    SQL_SINGLE, /* a float that is read as a double, since the server prints too few digits */
    SQL_DATE,
    SQL_TIME,
    SQL_JSON,
    SQL_BYTES,
    SQL_ANY, /* takes each value with its own type */
};

enum { SQL_ANY_SCALE = INT32_MIN };

struct sql_column;
/* Given a converted value that the server would change, it says why, after "which". Else NULL. */
typedef const char *sql_check(const struct sql_column *column, struct value value,
                              struct arena *arena);

struct sql_column {
    const char *name, *type;
    enum sql_kind kind;
    int scale;          /* the places that a decimal or a time keeps; -2 rounds to hundreds */
    uint32_t length;    /* the characters that a varchar keeps; else 0 */
    bool is_comparable; /* the server's comparisons drop no row that the engine's keep */
    bool is_key, is_partition; /* of the write under way */
    const char *read_suffix;   /* follows its name in a SELECT; or NULL */
    const char *collation;     /* this and the next two are the driver's own */
    uint32_t code;
    int modifier;
    bool is_fixed;      /* no UPDATE may set it */
    bool fills_missing; /* the server would store a value of its own for a missing one */
    sql_check *check;   /* or NULL */
    const struct sql_column *parts; /* for the check: the types that this one is made of */
    uint32_t part_count;
};

/* Starts zeroed. */
struct sql_table {
    const char *quoted;   /* its name in a statement; set if it exists or can be made */
    const char *own_name; /* what the driver's own statements know it by */
    struct sql_column *columns;
    uint32_t width;
    bool exists;
    const char *unwritable; /* why no write could be all or nothing; or NULL */
    const char *label;      /* for messages; set by the write under way */
    const char *replaced;   /* likewise: a WHERE for the rows that it replaces; NULL for all */
    const char *lock_name;  /* the same for all names that can reach the same rows */
    bool may_skip_rows;     /* a trigger, rule or policy may drop a change, with no error */
    bool is_inherited;      /* by other tables, whose rows count as its own */
    bool is_lockable;
    const char
        *on_conflict; /* follows INSERT and UPDATE, so that a conflict is an error; or NULL */
    const char *read_suffix; /* follows its name in a SELECT; or NULL */
    /* What to ORDER BY, or NULL, so that no choice of plan changes the order of the rows. */
    const char *order, *filtered_order;
    const char *range_key; /* an expression that ranges of rows are cut by; or NULL */
    struct arena arena;
};

#define SCOPED_SQL_TABLE __attribute__((cleanup(sql_table_free))) struct sql_table
static inline void sql_table_free(struct sql_table *table)
{
    arena_free(&table->arena);
    *table = (struct sql_table){0};
}

enum sql_health {
    SQL_READY,
    SQL_BUSY, /* left in the middle of a statement */
    SQL_LOST, /* the connection broke, so another may do better */
};

/* The start of a driver's connection. One thread uses it at a time. */
struct sql_link {
    const struct sql_driver *driver;
    const struct source_settings *settings;
    struct sql_link *next;
    enum sql_health health;
    uint64_t session;             /* the server's number for it */
    uint64_t changed_rows;        /* by the last statement */
    bool is_writing, is_counting; /* the server may then be silent for as long as it is at work */
};

/* Fields hold text, or NULL data for a null. A result other than 0 ends the statement. */
typedef int sql_row_visitor(void *context, const struct text *fields, uint32_t count,
                            struct error *err);

struct sql_statement {
    const char *text;
    const char *const *values; /* bound, in order; ends with NULL, or is NULL */
    bool is_bulk;              /* a SELECT of many rows, with driver->operand() for its values */
    sql_row_visitor *visit;    /* or NULL */
    void *context;
};

/* Rows on their way into a table. */
struct sql_load {
    const char *quoted;         /* as in struct sql_table */
    const char *on_conflict;    /* likewise */
    struct sql_column *columns; /* one for each of the rows' */
    uint32_t width;
    uint64_t sent, stored; /* rows; counted where a table may skip some */
    void *state;           /* the driver's own */
};

/* For reading. */
struct sql_reader {
    /* Gives each table's name and size in bytes. Only the one named, if there is a value. */
    const char *list_all, *list_one;
    /*
     * Begins a transaction that sees one state of the table. If `shared` is empty, it may be set to
     * what another connection needs to see the same state; if it is not, that state is joined.
     */
    int (*begin)(struct sql_link *link, const struct sql_table *table, struct buffer *shared,
                 struct error *err);
    /* Appends a statement that gives the least and the greatest key. */
    void (*span)(const struct sql_table *table, struct buffer *sql);
    const char *key_prefix, *key_suffix; /* around a key's digits */
    /*
     * Appends what stands for the statement's value of this number, from 1. Unless the column is of
     * text, the value is a number or a time as siftfs prints it.
     */
    void (*operand)(const struct sql_column *column, uint32_t number, struct text value,
                    struct buffer *sql);
    bool gives_raw_bytes; /* as against \x and hex digits */
};

/* For writing. */
struct sql_writer {
    int (*begin)(struct sql_link *link, struct error *err);
    const char *lock; /* waits for its value, a table's lock_name, and keeps it to the end */
    const char *insert_new_prefix, *insert_new_suffix; /* an INSERT that skips a key it has */
    /* Where tables inherit: the rows that the session has put in its value's table and heirs. */
    const char *count_inserted;
    const char *table_options;
    const char *staged_options; /* of an upsert's temporary table */
    const char *insert_options; /* follow the columns of the INSERT from that table */
    bool staging_drops_collations;
    bool locks_out_readers;
    void (*declare)(struct sql_link *link, const struct summary *summary, uint32_t key_count,
                    struct buffer *sql); /* `key_count` is 0 unless the column is a key */

    /* Deletes just the table's replaced rows. The second, optional, follows the new rows. */
    int (*replace_begin)(struct sql_link *link, const struct sql_table *table, struct error *err);
    int (*replace_end)(struct sql_link *link, const struct sql_table *table, struct error *err);

    int (*load_begin)(struct sql_link *link, struct sql_load *load, struct error *err);
    /* Takes values that sql_convert() made. Runs on the workers. */
    int (*encode)(const struct sql_load *load, const struct cells *cells, struct buffer *part,
                  struct error *err);
    int (*load_part)(struct sql_link *link, struct sql_load *load, struct text part,
                     struct error *err);
    /* These two are optional. The second is called before the link closes, begun or not. */
    int (*load_end)(struct sql_link *link, struct sql_load *load, struct error *err);
    void (*load_free)(struct sql_load *load);

    /* Set where joins need an index and UPDATE has no FROM. Declares the staged rows' own. */
    void (*index_keys)(const struct sql_load *load, struct buffer *sql);
    /*
     * Set where CREATE TABLE cannot be undone, so that a new table is filled under another name.
     * Waits for any earlier try of this token, and then drops the drafts that nobody is filling.
     */
    int (*claim_draft)(struct sql_link *link, const char *token, struct error *err);
    /* Set with that. Fails if the user could make a draft, but neither rename nor drop it. */
    int (*check_rename)(struct sql_link *link, const char *draft, const struct sql_table *table,
                        struct error *err);
};

struct sql_driver {
    char quote;
    /* Leaves a link even when it fails, if it can, for its health to be seen. */
    int (*connect)(const struct source_settings *settings, struct sql_link **out,
                   struct error *err);
    void (*disconnect)(struct sql_link *link); /* undoes an open transaction */
    int (*run)(struct sql_link *link, const struct sql_statement *statement, struct error *err);
    int (*describe)(struct sql_link *link, const char *name, struct sql_table *table,
                    struct error *err);
    /* Gives a row if the session that is its value is at work, and not held up by a lock. */
    const char *is_working;
    const struct sql_reader *reader; /* NULL if the source has a store of its own */
    const struct sql_writer *writer;
};

#define SQL_OWN_PREFIX "_siftfs_"
#define SQL_COMMIT_TOKENS SQL_OWN_PREFIX "writes"
#define SQL_DRAFT_PREFIX SQL_OWN_PREFIX "new_"
#define SQL_STAGED SQL_OWN_PREFIX "rows"
