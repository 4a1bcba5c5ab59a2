/*
 * A write is one transaction, on a connection of its own that ends with it. Rows stream into a
 * table that exists. For a new one they are spooled first, since its types come from all of them.
 */
#include "formats/databases/sql/delivery.h"

#include "formats/databases/sql/commit_tokens.h"
#include "formats/databases/sql/convert.h"
#include "formats/databases/sql/database.h"
#include "formats/databases/sql/replace.h"
#include "formats/databases/sql/upsert.h"

#include <stdlib.h>

struct sql_delivery {
    struct delivery base;
    struct sql_database *database;
    const struct write_order *order;
    const char *name, *label, *lock_name;
    struct sql_token token;
    bool was_committed;

    struct sql_link *link;
    struct sql_table table, made; /* as it was found, and as this write created it */
    const char *draft;            /* set while there is a table to rename or to drop */
    struct sql_load load;
    int64_t arrivals; /* as counted before the load */
    struct arena arena;
};

static const struct sql_writer *writer_of(const struct sql_delivery *self)
{
    return self->database->driver->writer;
}

static int refuse(const struct sql_delivery *self, int code, const char *reason, struct error *err)
{
    return error_set(err, code, "%s %s", self->label, reason);
}

static int find_table(struct sql_delivery *self, struct sql_link *link, struct error *err)
{
    sql_table_free(&self->table);
    if (link->driver->describe(link, self->name, &self->table, err) < 0)
        return error_status(err);
    self->table.label = self->label;
    if (self->table.exists && self->order->mode == WRITE_CREATE)
        return refuse(self, EEXIST, "exists; say mode = append, replace or upsert", err);
    return self->table.unwritable ? refuse(self, EINVAL, self->table.unwritable, err) : 0;
}

/* Finds out whether the write is still to be done, and can be. Changes no row. */
static int inquire(struct sql_link *link, void *context, struct error *err)
{
    struct sql_delivery *self = context;
    const struct sql_writer *writer = writer_of(self);
    int found;
    link->is_writing = true;
    if (sql_commit_tokens_open(link, err) < 0 ||
        (writer->claim_draft && writer->claim_draft(link, self->token.digits, err) < 0) ||
        (found = sql_commit_tokens_find(link, &self->token, err)) < 0)
        return error_status(err);
    self->was_committed = found;
    return found ? 0 : find_table(self, link, err);
}

/* Appends to a table may run side by side; other writes to it take turns. */
static int open_transaction(struct sql_link *link, void *context, struct error *err)
{
    struct sql_delivery *self = context;
    const struct sql_writer *writer = writer_of(self);
    bool takes_turn = self->order->mode != WRITE_APPEND || !self->table.exists;
    link->is_writing = true;
    if ((writer->claim_draft && writer->claim_draft(link, self->token.digits, err) < 0) ||
        writer->begin(link, err) < 0 ||
        (takes_turn && writer->lock &&
         sql_ask(link, writer->lock, SQL_VALUES(self->lock_name), NULL, err) < 0))
        return error_status(err);
    return find_table(self, link, err);
}

static int list_names(const char *const *strings, uint32_t count, struct names *out,
                      struct error *err)
{
    for (uint32_t i = 0; i < count; i++)
        if (names_add(out, text_of(strings[i]), err) < 0)
            return error_status(err);
    return 0;
}

/* Gives the load the rows' columns, with only their names and which are keys. */
static int name_columns(struct sql_delivery *self, const struct sink *sink, struct error *err)
{
    SCOPED_NAMES names = {0};
    self->load = (struct sql_load){
        .columns = ARENA_NEW(&self->arena, struct sql_column, sink->width), .width = sink->width};
    if (!sink->width)
        return refuse(self, EINVAL, "needs at least one column", err);
    if ((self->load.columns ? list_names(sink->names, sink->width, &names, err)
                            : error_no_memory(err)) < 0)
        return error_status(err);
    for (uint32_t column = 0; column < sink->width; column++)
        self->load.columns[column].name = sink->names[column];
    for (uint32_t key = 0; key < self->order->key_count; key++) {
        int place = names_find(&names, text_of(self->order->keys[key]));
        if (place < 0)
            return error_set(err, EINVAL, "the rows have no key column \"%s\"",
                             excerpt_of(text_of(self->order->keys[key])).text);
        self->load.columns[place].is_key = true;
    }
    for (uint32_t i = 0; i < self->order->partition_count; i++) {
        int place = names_find(&names, text_of(self->order->partitions[i]));
        if (place < 0)
            return error_set(err, EINVAL, "partition: no column \"%s\"",
                             excerpt_of(text_of(self->order->partitions[i])).text);
        self->load.columns[place].is_partition = true;
    }
    return 0;
}

static int match_columns(struct sql_delivery *self, const struct sql_table *table,
                         struct error *err)
{
    SCOPED_NAMES names = {0};
    if (sql_table_column_names(table, &names, err) < 0)
        return error_status(err);
    bool *is_taken = ARENA_NEW(&self->arena, bool, table->width + 1);
    if (!is_taken)
        return error_no_memory(err);
    for (uint32_t i = 0; i < self->load.width; i++) {
        struct sql_column *column = &self->load.columns[i];
        int place = names_find(&names, text_of(column->name));
        if (place < 0 && table == &self->made)
            return error_set(err, EINVAL, "%s does not keep the name \"%s\"; rename it with cols:",
                             self->database->source.name, excerpt_of(text_of(column->name)).text);
        if (place < 0 || is_taken[place])
            return error_set(err, EINVAL,
                             "%s has no column for \"%s\"; rename it with cols:, drop: it, or "
                             "add it to the table",
                             self->label, excerpt_of(text_of(column->name)).text);
        is_taken[place] = true;
        table->columns[place].is_key = column->is_key;
        table->columns[place].is_partition = column->is_partition;
        *column = table->columns[place];
    }
    self->load.quoted = table->quoted;
    self->load.on_conflict = table->on_conflict;
    return 0;
}

static int create_table(struct sql_delivery *self, const struct sink *sink, struct error *err)
{
    const struct sql_driver *driver = self->database->driver;
    if (!sink->summaries)
        return refuse(self, EIO, "was dropped as the write began; run the stage again", err);
    if (writer_of(self)->claim_draft) {
        const char *draft = arena_printf(&self->arena, SQL_DRAFT_PREFIX "%s", self->token.digits);
        if ((draft ? writer_of(self)->check_rename(self->link, draft, &self->table, err)
                   : error_no_memory(err)) < 0)
            return error_status(err);
        self->draft = draft;
    }
    SCOPED_BUFFER sql = {0};
    buffer_printf(&sql, "CREATE TABLE %s", self->draft ? self->draft : self->table.quoted);
    for (uint32_t column = 0; column < sink->width; column++) {
        buffer_printf(&sql, column ? ", " : " (");
        sql_append_name(&sql, driver, sink->names[column]);
        buffer_append_byte(&sql, ' ');
        writer_of(self)->declare(self->link, &sink->summaries[column],
                                 self->load.columns[column].is_key ? self->order->key_count : 0,
                                 &sql);
    }
    if (self->order->key_count) {
        buffer_printf(&sql, ", PRIMARY KEY (");
        sql_append_columns(&sql, driver, &self->load, SQL_KEYS, "@", ",");
        buffer_printf(&sql, ")");
    }
    buffer_printf(&sql, ")%s", writer_of(self)->table_options);
    if (sql_run_built(self->link, &sql, err) < 0 ||
        driver->describe(self->link, self->draft ? self->draft : self->name, &self->made, err) < 0)
        return error_status(err);
    if (!self->made.exists)
        return refuse(self, EINVAL, "is a name that the server does not keep; try a shorter", err);
    return match_columns(self, &self->made, err);
}

static bool is_replaced(const struct sql_delivery *self)
{
    return self->table.exists && self->order->mode == WRITE_REPLACE;
}

static bool is_replaced_in_part(const struct sql_delivery *self)
{
    return is_replaced(self) && self->order->partition_count;
}

static bool is_merged(const struct sql_delivery *self)
{
    return self->table.exists && self->order->mode == WRITE_UPSERT;
}

static void end_transaction(struct sql_delivery *self)
{
    struct error ignored = {0};
    if (self->link && writer_of(self)->load_free)
        writer_of(self)->load_free(&self->load);
    /* A draft that stays is hidden, and the next write to this database drops it. */
    if (self->draft && self->link->health == SQL_READY &&
        sql_run(self->link, "ROLLBACK", &ignored) == 0)
        sql_commit_tokens_drop_draft(self->link, self->token.digits, &ignored);
    sql_disconnect(&self->link);
    sql_table_free(&self->made);
    self->draft = NULL;
    self->load = (struct sql_load){0};
}

static struct sql_delivery *delivery_of(const struct sink *sink)
{
    return (struct sql_delivery *)sink->settings;
}

static int begin(struct sink *sink, struct error *err)
{
    struct sql_delivery *self = delivery_of(sink);
    int found;
    /* A query whose input changed starts again. */
    end_transaction(self);
    if (name_columns(self, sink, err) < 0 ||
        sql_database_try(self->database, open_transaction, self, &self->link, err) < 0 ||
        (self->table.exists ? match_columns(self, &self->table, err)
                            : create_table(self, sink, err)) < 0 ||
        (found = sql_commit_tokens_add(self->link, &self->token, err)) < 0)
        return error_status(err);
    if (found)
        return refuse(self, EEXIST, "has just had this same write from another run", err);
    if ((is_replaced(self) && !is_replaced_in_part(self) &&
         writer_of(self)->replace_begin(self->link, &self->table, err) < 0) ||
        ((is_merged(self) || is_replaced_in_part(self)) &&
         sql_upsert_begin(self->link, &self->load, err) < 0) ||
        (self->arrivals = sql_count_arrivals(self->link, &self->table, err)) < 0)
        return error_status(err);
    return writer_of(self)->load_begin(self->link, &self->load, err);
}

static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    const struct sql_delivery *self = delivery_of(sink);
    SCOPED_ARENA arena = {0};
    struct cells converted = {
        arena_alloc(&arena, (size_t)cells->rows * cells->columns * sizeof(struct value)),
        cells->rows, cells->columns, cells->rows};
    if (!converted.values)
        return error_no_memory(err);
    for (uint32_t column = 0; column < cells->columns; column++)
        if (sql_convert(&self->load.columns[column], cells_column(cells, column), cells->rows,
                        cells_column(&converted, column), &arena, err) < 0)
            return error_status(err);
    if (writer_of(self)->encode(&self->load, &converted, part, err) < 0)
        return error_status(err);
    return buffer_check(part, err);
}

static int append(struct sink *sink, struct text part, struct error *err)
{
    struct sql_delivery *self = delivery_of(sink);
    return writer_of(self)->load_part(self->link, &self->load, part, err);
}

static int end_rows(struct sink *sink, struct error *err)
{
    struct sql_delivery *self = delivery_of(sink);
    const struct sql_writer *writer = writer_of(self);
    if (writer->load_end && writer->load_end(self->link, &self->load, err) < 0)
        return error_status(err);
    if (sql_check_added(self->link, &self->table, self->load.sent, self->load.stored,
                        self->arrivals, err) < 0 ||
        (is_replaced_in_part(self) &&
         sql_replace_partitions(self->link, &self->load, &self->table, err) < 0))
        return error_status(err);
    if (is_replaced(self) && writer->replace_end)
        return writer->replace_end(self->link, &self->table, err);
    return is_merged(self) ? sql_upsert_merge(self->link, &self->load, &self->table, err) : 0;
}

static int commit(struct delivery *delivery, struct error *err)
{
    struct sql_delivery *self = (struct sql_delivery *)delivery;
    if (sql_run(self->link, "COMMIT", err) < 0)
        return error_status(err);
    if (!self->draft)
        return 0;
    SCOPED_BUFFER sql = {0};
    buffer_printf(&sql, "RENAME TABLE %s TO %s", self->draft, self->table.quoted);
    if (sql_run_built(self->link, &sql, err) < 0)
        return error_status(err);
    self->draft = NULL;
    return 0;
}

static void close_delivery(struct delivery *delivery)
{
    struct sql_delivery *self = (struct sql_delivery *)delivery;
    end_transaction(self);
    sql_table_free(&self->table);
    arena_free(&self->arena);
    free(self);
}

static int prepare(struct sql_delivery *self, struct error *err)
{
    static const struct sink_type sinks[] = {
        {"", false, .begin = begin, .encode = encode, .append = append, .commit = end_rows},
        {"", true, .begin = begin, .encode = encode, .append = append, .commit = end_rows}};
    const struct write_order *order = self->order;
    SCOPED_SQL_LINK *link = NULL;
    self->name = sql_table_name(order->path, &self->arena);
    self->label = arena_printf(&self->arena, "%s/%s", self->database->source.name, order->path);
    if (self->arena.failed)
        return error_no_memory(err);
    if (!*order->path || strchr(order->path, '/') ||
        !strncasecmp(order->path, SQL_OWN_PREFIX, strlen(SQL_OWN_PREFIX)) ||
        strstr(order->path, "." SQL_OWN_PREFIX))
        return refuse(self, EINVAL, "is not the name of a table to write; say into = SOURCE/table",
                      err);
    if (sql_database_try(self->database, inquire, self, &link, err) < 0)
        return error_status(err);
    if (self->table.lock_name &&
        !(self->lock_name = arena_copy(&self->arena, text_of(self->table.lock_name))))
        return error_no_memory(err);
    self->base.sink = &sinks[!self->table.exists || writer_of(self)->locks_out_readers];
    return self->was_committed;
}

int sql_deliver(struct source *source, const struct catalog *catalog,
                const struct write_order *order, struct delivery **out, struct error *err)
{
    struct sql_delivery *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = (struct sql_delivery){
        .base = {.sink_settings = self, .commit = commit, .close = close_delivery},
        .database = (struct sql_database *)source,
        .order = order,
        .token = sql_token_of(order)};
    int status = prepare(self, err);
    if (status == 0)
        *out = &self->base;
    else
        close_delivery(&self->base);
    return status;
}
