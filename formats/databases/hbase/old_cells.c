#include "formats/databases/hbase/old_cells.h"

#include "engine/base/clock.h"
#include "formats/databases/hbase/cell_summary.h"
#include "formats/databases/hbase/scanner.h"

#include <inttypes.h>

/* Allows for a server's clock that is ahead of ours. */
enum { MOST_SKEW_SECONDS = 600 };

struct row_facts {
    uint64_t key_hash, newest_millis, new_digest;
    bool has_old_cell;
};

struct pass {
    struct hbase_scan base;
    struct old_cells *old;
    struct buffer key;
    struct row_facts row;
    uint64_t new_digest;
};

static int begin_row(struct hbase_scan *base, struct text key)
{
    struct pass *pass = (struct pass *)base;
    pass->row = (struct row_facts){.key_hash = row_key_hash(key)};
    pass->key.size = 0;
    buffer_append_text(&pass->key, key);
    return buffer_check(&pass->key, base->err);
}

static int take_cells(struct hbase_scan *base, struct protobuf *cells)
{
    struct pass *pass = (struct pass *)base;
    struct row_facts *row = &pass->row;
    while (protobuf_seek(cells, ROW_CELL)) {
        uint64_t millis = protobuf_find_number(cells->bytes, CELL_TIMESTAMP);
        row->newest_millis = MAX(row->newest_millis, millis);
        if (millis <= pass->old->newest_millis)
            row->has_old_cell = true;
        else
            row->new_digest += cell_digest(row->key_hash, protobuf_find(cells->bytes, CELL_COLUMN));
    }
    return 0;
}

static int scan_table(struct pass *pass, int (*end_row)(struct hbase_scan *), struct error *err)
{
    pass->base.hbase = pass->old->senders->hbase;
    pass->base.table = pass->old->senders->table;
    pass->base.detail = DETAIL_COLUMNS;
    pass->base.err = err;
    pass->base.begin_row = begin_row;
    pass->base.take_cells = take_cells;
    pass->base.end_row = end_row;
    int status = hbase_scan_run(&pass->base);
    buffer_free(&pass->key);
    return status;
}

/* The selector's timestamp spares every new cell, however late or often the request arrives. */
static int delete_old_cells(struct old_cells *old, struct text key, struct error *err)
{
    SCOPED_BUFFER resource = {0};
    hbase_base64_append(&resource, key);
    buffer_printf(&resource, "%s", old->selector.data);
    return resource.failed ? error_no_memory(err)
                           : senders_delete(old->senders, resource.data, err);
}

static int note_age(struct hbase_scan *base)
{
    struct pass *pass = (struct pass *)base;
    struct old_cells *old = pass->old;
    old->exist = true;
    old->newest_millis = MAX(old->newest_millis, pass->row.newest_millis);
    int64_t latest_nanos = clock_nanos(CLOCK_REALTIME) + MOST_SKEW_SECONDS * NANOS_PER_SECOND;
    if (old->newest_millis <= (uint64_t)(latest_nanos / NANOS_PER_MILLI))
        return 0;
    return error_set(
        base->err, EINVAL,
        "%s/%s cannot be replaced: row \"%s\" has a cell with a timestamp in the future, "
        "which would hide new ones; empty the table with truncate_preserve in the HBase shell",
        base->hbase->source.name, base->table, excerpt_of(buffer_text(&pass->key)).text);
}

int old_cells_find(struct old_cells *old, struct text schema, const char *unused_key,
                   struct error *err)
{
    if (scan_table(&(struct pass){.old = old}, note_age, err) < 0)
        return error_status(err);
    for (struct protobuf reader = protobuf_of(schema); protobuf_seek(&reader, SCHEMA_FAMILY);) {
        buffer_append_byte(&old->selector, old->selector.size ? ',' : '/');
        hbase_base64_append(&old->selector, protobuf_find(reader.bytes, FAMILY_NAME));
    }
    buffer_printf(&old->selector, "/%" PRIu64, old->newest_millis);
    /* A gateway that cannot delete must be found out before the puts. */
    if (buffer_check(&old->selector, err) < 0 ||
        (old->exist && delete_old_cells(old, text_of(unused_key), err) < 0))
        return error_status(err);
    return senders_flush(old->senders, err);
}

static int add_new_cells(struct hbase_scan *base)
{
    struct pass *pass = (struct pass *)base;
    pass->new_digest += pass->row.new_digest;
    return 0;
}

static int clear_row(struct hbase_scan *base)
{
    struct pass *pass = (struct pass *)base;
    return pass->row.has_old_cell ? delete_old_cells(pass->old, buffer_text(&pass->key), base->err)
                                  : 0;
}

int old_cells_remove(struct old_cells *old, uint64_t digest, struct error *err)
{
    struct pass check = {.old = old}, sweep = {.base.wants_all_versions = true, .old = old};
    if (scan_table(&check, add_new_cells, err) < 0)
        return error_status(err);
    if (check.new_digest != digest)
        return error_set(
            err, EBUSY,
            "%s/%s does not read back as it was written, so its old rows were not removed: "
            "another program is writing to it, or its timestamps are ahead of the server's clock; "
            "start again once that is over",
            old->senders->hbase->source.name, old->senders->table);
    if (old->exist && scan_table(&sweep, clear_row, err) < 0)
        return error_status(err);
    return senders_flush(old->senders, err);
}

void old_cells_free(struct old_cells *old)
{
    buffer_free(&old->selector);
}
