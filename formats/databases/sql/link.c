#include "formats/databases/sql/link.h"

#include "engine/base/clock.h"
#include "engine/base/waiting.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { BRIEF_WAIT_MILLIS = 20, WAIT_STEP_MILLIS = 50 };

void sql_answer_free(struct sql_answer *answer)
{
    buffer_free(&answer->cells);
    arena_free(&answer->arena);
}

static int keep_row(void *context, const struct text *fields, uint32_t count, struct error *err)
{
    struct sql_answer *answer = context;
    for (uint32_t i = 0; i < count; i++) {
        const char *cell = fields[i].data ? arena_copy(&answer->arena, fields[i]) : NULL;
        buffer_append(&answer->cells, &cell, sizeof cell);
    }
    answer->width = count;
    answer->rows++;
    return answer->arena.failed ? error_no_memory(err) : buffer_check(&answer->cells, err);
}

int sql_ask(struct sql_link *link, const char *text, const char *const *values,
            struct sql_answer *answer, struct error *err)
{
    SCOPED_SQL_ANSWER unwanted = {0};
    struct sql_answer *kept = answer ? answer : &unwanted;
    struct sql_statement statement = {text, values, .visit = keep_row, .context = kept};
    return link->driver->run(link, &statement, err) < 0 ? error_status(err) : (int)kept->rows;
}

int sql_run(struct sql_link *link, const char *text, struct error *err)
{
    return link->driver->run(link, &(struct sql_statement){.text = text}, err);
}

int sql_ask_built(struct sql_link *link, struct buffer *sql, struct sql_answer *answer,
                  struct error *err)
{
    buffer_append_byte(sql, '\0');
    sql->size = 0;
    return sql->failed ? error_no_memory(err) : sql_ask(link, sql->data, NULL, answer, err);
}

int sql_run_built(struct sql_link *link, struct buffer *sql, struct error *err)
{
    return sql_ask_built(link, sql, NULL, err) < 0 ? error_status(err) : 0;
}

void sql_append_name(struct buffer *sql, const struct sql_driver *driver, const char *name)
{
    buffer_append_byte(sql, driver->quote);
    for (; *name; name++)
        buffer_fill(sql, *name, *name == driver->quote ? 2 : 1);
    buffer_printf(sql, "%c", driver->quote);
}

const char *sql_quoted(const struct sql_driver *driver, const char *name, struct arena *arena)
{
    SCOPED_BUFFER quoted = {0};
    sql_append_name(&quoted, driver, name);
    arena->failed |= quoted.failed;
    return quoted.failed ? NULL : arena_copy(arena, buffer_text(&quoted));
}

int sql_table_column_names(const struct sql_table *table, struct names *out, struct error *err)
{
    for (uint32_t column = 0; column < table->width; column++)
        if (names_add(out, text_of(table->columns[column].name), err) < 0)
            return error_status(err);
    return 0;
}

int sql_connect(const struct sql_driver *driver, const struct source_settings *settings,
                struct sql_link **out, struct error *err)
{
    /* Looking up a host's name blocks inside the libraries. */
    waiting_begin();
    int status = driver->connect(settings, out, err);
    waiting_end();
    return status;
}

void sql_disconnect(struct sql_link **link)
{
    if (*link)
        (*link)->driver->disconnect(*link);
    *link = NULL;
}

/* Asks over a second connection, since the first is taken. */
static bool is_working(const struct sql_link *link)
{
    SCOPED_SQL_LINK *other = NULL;
    struct error ignored = {0};
    char session[24];
    snprintf(session, sizeof session, "%" PRIu64, link->session);
    return sql_connect(link->driver, link->settings, &other, &ignored) == 0 &&
           sql_ask(other, link->driver->is_working, SQL_VALUES(session), NULL, &ignored) > 0;
}

static bool is_ready(const struct sql_link *link, struct pollfd *wanted)
{
    int64_t end = clock_nanos(CLOCK_MONOTONIC) + link->settings->timeout_seconds * NANOS_PER_SECOND;
    bool ready = false;
    waiting_begin();
    do
        ready = poll(wanted, 1, WAIT_STEP_MILLIS) > 0;
    while (!ready && !cancel_is_requested() && clock_nanos(CLOCK_MONOTONIC) < end);
    waiting_end();
    return ready;
}

int sql_wait(struct sql_link *link, int socket, short events, struct error *err)
{
    struct pollfd wanted = {.fd = socket, .events = events};
    if (poll(&wanted, 1, BRIEF_WAIT_MILLIS) > 0)
        return 0;
    do {
        if (is_ready(link, &wanted))
            return 0;
    } while ((link->is_writing || link->is_counting) && !cancel_is_requested() && is_working(link));
    if (poll(&wanted, 1, 0) > 0)
        return 0;
    link->health = SQL_BUSY;
    if (cancel_is_requested())
        return error_cancelled(err);
    return error_set(err, EIO,
                     "%s: the server gave no answer for %u s; if it is only slow, raise timeout in "
                     "the sources file",
                     link->settings->name, link->settings->timeout_seconds);
}

int sql_fail(const struct sql_link *link, int code, const char *message, struct error *err)
{
    char line[sizeof err->message];
    size_t size = 0;
    for (; *message && size < sizeof line - 2; message++) {
        if ((uint8_t)*message > ' ')
            line[size++] = *message;
        else if (size && (uint8_t)message[1] > ' ')
            line[size++] = ' ';
    }
    return error_set(err, code, "%s: %.*s", link->settings->name, (int)size, line);
}

int sql_refuse_skipped(const struct sql_table *table, const char *changed, struct error *err)
{
    return error_set(err, EINVAL,
                     "a trigger, rule or policy of %s kept some rows from being %s, so nothing was "
                     "written; disable it, or write to another table",
                     table->label, changed);
}

int64_t sql_count_arrivals(struct sql_link *link, const struct sql_table *table, struct error *err)
{
    SCOPED_SQL_ANSWER answer = {0};
    if (!table->is_inherited || !table->may_skip_rows)
        return 0;
    int found = sql_ask(link, link->driver->writer->count_inserted, SQL_VALUES(table->own_name),
                        &answer, err);
    return found <= 0 ? found : strtoll(sql_answer_row(&answer, 0)[0], NULL, 10);
}

int sql_check_added(struct sql_link *link, const struct sql_table *table, uint64_t due,
                    uint64_t stored, int64_t before, struct error *err)
{
    if (stored >= due)
        return 0;
    int64_t after = sql_count_arrivals(link, table, err);
    if (after < 0)
        return error_status(err);
    return after - before < (int64_t)due ? sql_refuse_skipped(table, "added", err) : 0;
}

int sql_errno(const char *state)
{
    if (!strncmp(state, "28", 2) || !strcmp(state, "42501"))
        return EACCES;
    if (!strcmp(state, "53100"))
        return ENOSPC;
    return *state == '2' || !strncmp(state, "42", 2) ? EINVAL : EIO;
}

/* Neither client library knows where the system keeps its certificates, and libcurl does. */
const char *sql_ca_file(const struct source_settings *settings)
{
    return settings->ca_file ? settings->ca_file : curl_version_info(CURLVERSION_NOW)->cainfo;
}
