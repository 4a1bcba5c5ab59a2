#include "formats/databases/sql/commit_tokens.h"

#include "engine/base/hash.h"

#include <inttypes.h>
#include <stdio.h>

struct sql_token sql_token_of(const struct write_order *order)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(order->token, strlen(order->token),
                                               XXH3_64bits(order->path, strlen(order->path)));
    struct sql_token token;
    snprintf(token.digits, sizeof token.digits, "%016" PRIx64 "%016" PRIx64, hash.high64,
             hash.low64);
    return token;
}

static int exists(struct sql_link *link, struct error *err)
{
    SCOPED_SQL_TABLE table = {0};
    return link->driver->describe(link, SQL_COMMIT_TOKENS, &table, err) < 0 ? error_status(err)
                                                                            : table.exists;
}

int sql_commit_tokens_open(struct sql_link *link, struct error *err)
{
    int found = exists(link, err);
    if (found)
        return MIN(found, 0);
    SCOPED_BUFFER sql = {0};
    struct error failure = {0};
    buffer_printf(&sql,
                  "CREATE TABLE " SQL_COMMIT_TOKENS " (token CHAR(32) NOT NULL PRIMARY KEY,"
                  " written TIMESTAMP DEFAULT CURRENT_TIMESTAMP)%s",
                  link->driver->writer->table_options);
    /* Another writer may have just made it. */
    if (sql_run_built(link, &sql, &failure) == 0 ||
        (link->health == SQL_READY && exists(link, &(struct error){0}) == 1))
        return 0;
    return error_set(err, failure.code,
                     "%s (while making the table " SQL_COMMIT_TOKENS ", which records each write)",
                     failure.message);
}

int sql_commit_tokens_add(struct sql_link *link, const struct sql_token *token, struct error *err)
{
    const struct sql_writer *writer = link->driver->writer;
    SCOPED_BUFFER sql = {0};
    buffer_printf(&sql, "%s INTO " SQL_COMMIT_TOKENS " (token) VALUES ('%s')%s",
                  writer->insert_new_prefix, token->digits, writer->insert_new_suffix);
    return sql_run_built(link, &sql, err) < 0 ? error_status(err) : !link->changed_rows;
}

/* The token goes first: without its draft, it would say that the write had been committed. */
int sql_commit_tokens_drop_draft(struct sql_link *link, const char *token, struct error *err)
{
    SCOPED_BUFFER sql = {0};
    buffer_printf(&sql, "DELETE FROM " SQL_COMMIT_TOKENS " WHERE token = '%s'", token);
    if (sql_run_built(link, &sql, err) < 0 || sql_run(link, "COMMIT", err) < 0)
        return error_status(err);
    buffer_printf(&sql, "DROP TABLE IF EXISTS " SQL_DRAFT_PREFIX "%s", token);
    return sql_run_built(link, &sql, err);
}
