/* What is done on any connection: statements, small answers, and waiting for the server. */
#pragma once

#include "engine/values/names.h"
#include "formats/databases/sql/driver.h"

#define SQL_VALUES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A statement's rows, held whole. Starts zeroed. */
struct sql_answer {
    struct buffer cells; /* const char *, NULL for a null */
    uint32_t rows, width;
    struct arena arena;
};

#define SCOPED_SQL_ANSWER __attribute__((cleanup(sql_answer_free))) struct sql_answer
void sql_answer_free(struct sql_answer *answer);

static inline const char *const *sql_answer_row(const struct sql_answer *answer, uint32_t row)
{
    return BUFFER_ITEMS(&answer->cells, const char *) + (size_t)row * answer->width;
}

/* Returns how many rows there were. `values` and `answer` may be NULL. */
int sql_ask(struct sql_link *link, const char *text, const char *const *values,
            struct sql_answer *answer, struct error *err);
int sql_run(struct sql_link *link, const char *text, struct error *err);
/* These run what the buffer holds, and empty it. */
int sql_run_built(struct sql_link *link, struct buffer *sql, struct error *err);
int sql_ask_built(struct sql_link *link, struct buffer *sql, struct sql_answer *answer,
                  struct error *err);

/* Leaves a NUL just past the end. */
void sql_append_name(struct buffer *sql, const struct sql_driver *driver, const char *name);
/* NULL when memory runs out. */
const char *sql_quoted(const struct sql_driver *driver, const char *name, struct arena *arena);

/* Adds the names of its columns, in order. */
int sql_table_column_names(const struct sql_table *table, struct names *out, struct error *err);

int sql_connect(const struct sql_driver *driver, const struct source_settings *settings,
                struct sql_link **out, struct error *err);
void sql_disconnect(struct sql_link **link); /* accepts a NULL link */
#define SCOPED_SQL_LINK __attribute__((cleanup(sql_disconnect))) struct sql_link

/* Waits for these poll() events. Fails, leaving the link busy, on a timeout or when cancelled. */
int sql_wait(struct sql_link *link, int socket, short events, struct error *err);
/* Records what a server or its library said, as one line. */
int sql_fail(const struct sql_link *link, int code, const char *message, struct error *err);
/* The error for rows that the server was to have `changed`, and did not. */
int sql_refuse_skipped(const struct sql_table *table, const char *changed, struct error *err);
/*
 * A parent's trigger may pass rows on to tables that inherit, which no statement counts. For such a
 * table this gives a count that grows with each row that arrives; for any other, 0.
 */
int64_t sql_count_arrivals(struct sql_link *link, const struct sql_table *table, struct error *err);
/* Fails if, of `due` rows, some were neither `stored` nor have arrived since the count `before`. */
int sql_check_added(struct sql_link *link, const struct sql_table *table, uint64_t due,
                    uint64_t stored, int64_t before, struct error *err);
/* The errno that stands for an SQLSTATE. */
int sql_errno(const char *state);
/* The certificates to verify a server by, or NULL. */
const char *sql_ca_file(const struct source_settings *settings);
