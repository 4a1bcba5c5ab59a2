/*
 * HBase has no transaction over several rows. So all the rows are spooled and their keys checked
 * before the table is touched: only a failure of the server itself can leave a write half done,
 * and the write is then safe to repeat.
 */
#include "formats/databases/hbase/cells.h"
#include "formats/databases/hbase/senders.h"

#include <stdlib.h>

struct hbase_delivery {
    struct delivery base;
    struct hbase *hbase;
    const struct write_order *order;
    struct cell_map map;
    struct senders *senders;
    bool undoes_table; /* if the write goes no further */
};

static struct hbase_delivery *delivery_of(const struct sink *sink)
{
    return (struct hbase_delivery *)sink->settings;
}

/* Returns whether the table exists. One that this very write made is no obstacle to `create`. */
static int examine(struct hbase_delivery *self, struct http_reply *schema, struct error *err)
{
    const struct write_order *order = self->order;
    int exists = hbase_get_schema(self->hbase, order->path, schema, err);
    if (exists > 0 && order->mode == WRITE_CREATE &&
        !text_is(hbase_attribute(buffer_text(&schema->body), TOKEN_ATTRIBUTE), order->token))
        return error_set(err, EEXIST, "%s/%s exists; say mode = append, replace or upsert",
                         self->hbase->source.name, order->path);
    return exists;
}

static bool has_family(struct text schema, struct text family)
{
    for (struct wire wire = wire_of(schema); wire_seek(&wire, SCHEMA_FAMILY);)
        if (text_equal(wire_find(wire.bytes, FAMILY_NAME), family))
            return true;
    return false;
}

/* The gateway disables a table to add a family, which is not for a load to decide. */
static int check_families(const struct hbase_delivery *self, struct text schema, struct error *err)
{
    for (uint32_t id = 0; id < self->map.families.count; id++) {
        struct text family = key_table_key(&self->map.families, id);
        if (!has_family(schema, family))
            return error_set(err, EINVAL,
                             "%s/%s has no column family \"%s\"; add it, or name one that it has",
                             self->hbase->source.name, self->order->path, excerpt_of(family).text);
    }
    return 0;
}

static void append_pair(struct buffer *schema, unsigned field, struct text name, struct text value)
{
    SCOPED_BUFFER pair = {0};
    wire_append(&pair, ATTRIBUTE_NAME, name);
    if (value.size)
        wire_append(&pair, ATTRIBUTE_VALUE, value);
    wire_append(schema, field, buffer_text(&pair));
    schema->failed |= pair.failed;
}

/* Keeps the families and the settings of the table that it replaces, if any. */
static void describe_table(const struct hbase_delivery *self, struct text old,
                           struct buffer *schema)
{
    const struct cell_map *map = &self->map;
    wire_append(schema, SCHEMA_NAME, text_of(self->order->path));
    for (struct wire wire = wire_of(old); wire_next(&wire);) {
        struct text name = wire_find(wire.bytes, ATTRIBUTE_NAME);
        if (wire.field == SCHEMA_FAMILY ||
            (wire.field == SCHEMA_ATTRIBUTE && !text_is(name, TOKEN_ATTRIBUTE) &&
             !text_is(name, BYTES_ATTRIBUTE)))
            wire_append(schema, wire.field, wire.bytes);
    }
    append_pair(schema, SCHEMA_ATTRIBUTE, text_of(TOKEN_ATTRIBUTE), text_of(self->order->token));
    append_pair(schema, SCHEMA_ATTRIBUTE, text_of(BYTES_ATTRIBUTE), buffer_text(&map->bytes_list));
    for (uint32_t id = 0; !old.size && id < map->families.count; id++)
        append_pair(schema, SCHEMA_FAMILY, key_table_key(&map->families, id), text_of(""));
}

static int drop_table(struct hbase_delivery *self, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    struct hbase_call drop = {"DELETE", self->order->path, "schema", .once = true};
    return hbase_call(self->hbase, drop, &reply, err);
}

/* PUT would replace the schema of a table that another client has just made; POST only adds. */
static int prepare_table(struct hbase_delivery *self, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    SCOPED_BUFFER schema = {0};
    enum write_mode mode = self->order->mode;
    int exists = examine(self, &reply, err);
    if (exists < 0 || (exists && check_families(self, buffer_text(&reply.body), err) < 0))
        return error_status(err);
    if (exists && mode != WRITE_REPLACE) {
        self->map.deletes_missing = mode == WRITE_UPSERT;
        return 0;
    }
    describe_table(self, buffer_text(&reply.body), &schema);
    struct hbase_call create = {"POST", self->order->path, "schema", buffer_text(&schema),
                                .once = true};
    if (buffer_check(&schema, err) < 0 || (exists && drop_table(self, err) < 0) ||
        hbase_call(self->hbase, create, &reply, err) < 0)
        return error_status(err);
    self->undoes_table = mode == WRITE_CREATE && reply.status == 201;
    return reply.status != 201 && examine(self, &reply, err) < 0 ? error_status(err) : 0;
}

static int begin_checking(struct sink *sink, struct error *err)
{
    struct hbase_delivery *self = delivery_of(sink);
    cell_map_free(&self->map);
    return cell_map_init(&self->map, self->order, sink, err);
}

static int check_keys(const struct sink *sink, const struct cells *cells, struct buffer *part,
                      struct error *err)
{
    return cell_map_check_keys(&delivery_of(sink)->map, cells, err);
}

static const struct sink_type *survey(const struct sink *sink)
{
    static const struct sink_type checker = {
        .extension = "", .begin = begin_checking, .encode = check_keys};
    return &checker;
}

static int begin(struct sink *sink, struct error *err)
{
    struct hbase_delivery *self = delivery_of(sink);
    if (http_lock(&self->hbase->schema_lock, err) < 0)
        return error_status(err);
    int status = prepare_table(self, err);
    pthread_mutex_unlock(&self->hbase->schema_lock);
    return status < 0 ? status : senders_start(self->hbase, self->order->path, &self->senders, err);
}

static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    return cell_map_encode(&delivery_of(sink)->map, cells, part, err);
}

static int append(struct sink *sink, struct text part, struct error *err)
{
    return senders_add(delivery_of(sink)->senders, part, err);
}

static const struct sink_type PUT_SINK = {.extension = "",
                                          .needs_summaries = true,
                                          .survey = survey,
                                          .begin = begin,
                                          .encode = encode,
                                          .append = append};

static int commit(struct delivery *delivery, struct error *err)
{
    struct hbase_delivery *self = (struct hbase_delivery *)delivery;
    if (senders_finish(self->senders, err) < 0)
        return error_status(err);
    self->undoes_table = false;
    return 0;
}

static void close_delivery(struct delivery *delivery)
{
    struct hbase_delivery *self = (struct hbase_delivery *)delivery;
    senders_stop(self->senders);
    if (self->undoes_table) {
        SCOPED_GRACE grace;
        http_grace_begin(&grace);
        drop_table(self, &(struct error){0});
    }
    cell_map_free(&self->map);
    free(self);
}

static int check_order(const struct write_order *order, struct error *err)
{
    if (!hbase_is_table_name(order->path))
        return error_set(err, EINVAL,
                         "\"%s\" cannot name an HBase table; use letters, digits, _ - and .",
                         excerpt_of(text_of(order->path)).text);
    if (order->key_count != 1)
        return error_set(err, EINVAL, "HBase needs key = COLUMN, one column to be the row key%s",
                         order->key_count ? "; concat() joins several" : "");
    if (order->family && (!*order->family || strchr(order->family, ':')))
        return error_set(err, EINVAL, "a column family needs a name, with no colon in it");
    return 0;
}

int hbase_deliver(struct source *source, const struct catalog *catalog,
                  const struct write_order *order, struct delivery **out, struct error *err)
{
    SCOPED_HTTP_REPLY schema = {0};
    struct hbase_delivery made = {
        .base = {.sink = &PUT_SINK, .commit = commit, .close = close_delivery},
        .hbase = (struct hbase *)source,
        .order = order};
    if (check_order(order, err) < 0 || examine(&made, &schema, err) < 0)
        return error_status(err);
    struct hbase_delivery *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = made;
    self->base.sink_settings = self;
    *out = &self->base;
    return 0;
}
