/*
 * HBase has no transaction over several rows. So all the rows are spooled and checked before the
 * table is touched: only a failure of the server itself can leave a write half done, and the write
 * is then safe to repeat.
 */
#include "formats/databases/hbase/cells.h"
#include "formats/databases/hbase/future_cells.h"
#include "formats/databases/hbase/old_cells.h"

#include <inttypes.h>
#include <stdlib.h>

/* No server is set to refuse a cell this small. */
enum { SMALL_CELL_BYTES = 1024 };

struct hbase_delivery {
    struct delivery base;
    struct hbase *hbase;
    const struct write_order *order;
    struct cell_map map;
    struct cell_summary summary;
    struct senders senders;
    struct old_cells old_cells;
    bool had_table; /* before the rows were computed */
    bool replaces_cells;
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
    for (struct protobuf reader = protobuf_of(schema); protobuf_seek(&reader, SCHEMA_FAMILY);)
        if (text_equal(protobuf_find(reader.bytes, FAMILY_NAME), family))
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
    protobuf_append(&pair, ATTRIBUTE_NAME, name);
    if (value.size)
        protobuf_append(&pair, ATTRIBUTE_VALUE, value);
    protobuf_append(schema, field, buffer_text(&pair));
    schema->failed |= pair.failed;
}

static void describe_table(const struct hbase_delivery *self, struct buffer *schema)
{
    const struct cell_map *map = &self->map;
    protobuf_append(schema, SCHEMA_NAME, text_of(self->order->path));
    append_pair(schema, SCHEMA_ATTRIBUTE, text_of(TOKEN_ATTRIBUTE), text_of(self->order->token));
    append_pair(schema, SCHEMA_ATTRIBUTE, text_of(BYTES_ATTRIBUTE), buffer_text(&map->bytes_list));
    for (uint32_t id = 0; id < map->families.count; id++)
        append_pair(schema, SCHEMA_FAMILY, key_table_key(&map->families, id), text_of(""));
}

static int drop_table(struct hbase_delivery *self, struct error *err)
{
    SCOPED_HTTP_REPLY reply = {0};
    struct hbase_call drop = {"DELETE", self->order->path, "schema", .once = true};
    return hbase_call(self->hbase, drop, &reply, err);
}

/*
 * Returns 1, with the schema, if the table was there already. PUT would replace the schema of a
 * table that another client has just made; POST only adds.
 */
static int find_or_create_table(struct hbase_delivery *self, struct http_reply *schema,
                                struct error *err)
{
    int exists = examine(self, schema, err);
    if (exists)
        return exists;
    SCOPED_BUFFER wanted = {0};
    describe_table(self, &wanted);
    struct hbase_call create = {"POST", self->order->path, "schema", buffer_text(&wanted),
                                .once = true};
    if (buffer_check(&wanted, err) < 0 || hbase_call(self->hbase, create, schema, err) < 0)
        return error_status(err);
    self->undoes_table = self->order->mode == WRITE_CREATE && schema->status == 201;
    return schema->status == 201 ? 0 : examine(self, schema, err);
}

/* The list cannot be changed: the gateway would drop the settings that it does not show. */
static int check_bytes_list(const struct hbase_delivery *self, const struct sink *sink,
                            struct text list, struct error *err)
{
    for (uint32_t place = 0; list.size && place < sink->width; place++) {
        enum column_type type = summary_type(&sink->summaries[place]);
        int is_listed = hbase_is_listed(list, self->map.columns[place], err);
        if (is_listed < 0)
            return is_listed;
        if (type != COLUMN_EMPTY && is_listed != (type == COLUMN_BYTES))
            return error_set(
                err, EINVAL,
                "%s/%s was made for %s in column \"%s\", so the new values would not read back "
                "as they are; drop the table, or write to another",
                self->hbase->source.name, self->order->path, is_listed ? "bytes" : "text",
                excerpt_of(text_of(sink->names[place])).text);
    }
    return 0;
}

static void append_cell(struct buffer *row, struct text column, size_t value_bytes)
{
    SCOPED_BUFFER cell = {0};
    SCOPED_BUFFER value = {0};
    buffer_fill(&value, 'x', value_bytes);
    protobuf_append(&cell, CELL_COLUMN, column);
    protobuf_append(&cell, CELL_VALUE, buffer_text(&value));
    protobuf_append(row, ROW_CELL, buffer_text(&cell));
    row->failed |= cell.failed || value.failed;
}

/*
 * The gateway, the servers and the table each have a limit on cells, which none of them tells. They
 * apply it before the condition of a put, and this put's condition, its last cell, is never true.
 */
static int try_largest_cell(struct hbase_delivery *self, struct error *err)
{
    struct text key = text_of(self->order->token), column = self->map.columns[self->map.width];
    uint64_t size = self->summary.largest_bytes;
    if (size <= MAX(SMALL_CELL_BYTES, key.size + column.size))
        return 0;
    SCOPED_BUFFER row = {0};
    SCOPED_BUFFER set = {0};
    SCOPED_HTTP_REPLY reply = {0};
    protobuf_append(&row, ROW_KEY, key);
    append_cell(&row, column, size - key.size - column.size);
    append_cell(&row, column, 1);
    protobuf_append(&set, SET_ROW, buffer_text(&row));
    if (row.failed || set.failed)
        return error_no_memory(err);
    struct error failure = {0};
    struct hbase_call put = {"PUT", self->order->path, "trial?check=put",
                             .body = buffer_text(&set)};
    if (hbase_call(self->hbase, put, &reply, &failure) == 0 || reply.status == 304)
        return 0;
    if (reply.status >= 400)
        error_prefix(
            &failure,
            "a cell of %" PRIu64 " bytes was refused, so no row was written; filter out "
            "such rows, or raise hbase.client.keyvalue.maxsize and hbase.server.keyvalue.maxsize: ",
            size);
    return error_copy(err, &failure);
}

static int begin_survey(struct sink *sink, struct error *err)
{
    struct hbase_delivery *self = delivery_of(sink);
    cell_map_free(&self->map);
    self->summary = (struct cell_summary){0};
    if (cell_map_init(&self->map, self->order, sink, err) < 0)
        return error_status(err);
    enum write_mode mode = self->order->mode;
    self->map.deletes_missing = mode == WRITE_UPSERT;
    return self->had_table && (mode == WRITE_APPEND || mode == WRITE_UPSERT)
               ? future_cells_find(&self->map, self->hbase, self->order->path, err)
               : 0;
}

static int summarize_rows(const struct sink *sink, const struct cells *cells, struct buffer *part,
                          struct error *err)
{
    struct cell_summary summary = {0};
    if (cell_map_survey(&delivery_of(sink)->map, cells, &summary, err) < 0)
        return error_status(err);
    buffer_append(part, &summary, sizeof summary);
    return buffer_check(part, err);
}

static int add_summaries(struct sink *sink, struct text part, struct error *err)
{
    struct cell_summary summary;
    for (size_t at = 0; at < part.size; at += sizeof summary) {
        memcpy(&summary, part.data + at, sizeof summary);
        cell_summary_add(&delivery_of(sink)->summary, summary);
    }
    return 0;
}

static const struct sink_type *survey(const struct sink *sink)
{
    static const struct sink_type surveyor = {
        .extension = "", .begin = begin_survey, .encode = summarize_rows, .append = add_summaries};
    return &surveyor;
}

static int begin(struct sink *sink, struct error *err)
{
    struct hbase_delivery *self = delivery_of(sink);
    SCOPED_HTTP_REPLY reply = {0};
    if (http_lock(&self->hbase->schema_lock, err) < 0)
        return error_status(err);
    int existed = find_or_create_table(self, &reply, err);
    pthread_mutex_unlock(&self->hbase->schema_lock);
    struct text schema = buffer_text(&reply.body);
    if (existed < 0 || (existed && check_families(self, schema, err) < 0) ||
        try_largest_cell(self, err) < 0)
        return error_status(err);
    self->map.deletes_missing &= existed > 0;
    self->replaces_cells = existed && self->order->mode == WRITE_REPLACE;
    if (!self->replaces_cells)
        return 0;
    if (check_bytes_list(self, sink, hbase_attribute(schema, BYTES_ATTRIBUTE), err) < 0)
        return error_status(err);
    return old_cells_find(&self->old_cells, schema, self->order->token, err);
}

static int encode(const struct sink *sink, const struct cells *cells, struct buffer *part,
                  struct error *err)
{
    return cell_map_encode(&delivery_of(sink)->map, cells, part, err);
}

static int append(struct sink *sink, struct text part, struct error *err)
{
    return senders_add(&delivery_of(sink)->senders, part, err);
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
    if (senders_flush(&self->senders, err) < 0 ||
        (self->replaces_cells && old_cells_remove(&self->old_cells, self->summary.digest, err) < 0))
        return error_status(err);
    self->undoes_table = false;
    return 0;
}

static void close_delivery(struct delivery *delivery)
{
    struct hbase_delivery *self = (struct hbase_delivery *)delivery;
    senders_free(&self->senders);
    old_cells_free(&self->old_cells);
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
    if (order->partition_count)
        return error_set(err, EINVAL, "partition is for files and SQL tables, and not for HBase");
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
        .order = order,
        .senders = {(struct hbase *)source, order->path}};
    int exists = check_order(order, err) < 0 ? error_status(err) : examine(&made, &schema, err);
    if (exists < 0)
        return exists;
    made.had_table = exists;
    struct hbase_delivery *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self = made;
    self->base.sink_settings = self;
    self->old_cells.senders = &self->senders;
    *out = &self->base;
    return 0;
}
