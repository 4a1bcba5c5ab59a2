#include "formats/databases/hbase/future_cells.h"

#include "engine/base/clock.h"
#include "formats/databases/hbase/scanner.h"

/* The wait allows for a server's clock that is a little ahead of ours. */
enum { MOST_WAIT_MILLIS = 5000, MOST_CELLS = 1000000 };

struct search {
    struct hbase_scan base;
    struct cell_map *map;
    uint64_t key_hash, wait_until_millis;
};

static uint64_t now_millis(void)
{
    return (uint64_t)(clock_nanos(CLOCK_REALTIME) / NANOS_PER_MILLI);
}

static bool is_written(const struct cell_map *map, struct text column)
{
    for (uint32_t place = 0; place < map->width; place++)
        if (text_equal(map->columns[place], column))
            return true;
    return false;
}

static int begin_row(struct hbase_scan *base, struct text key)
{
    ((struct search *)base)->key_hash = row_key_hash(key);
    return 0;
}

static int take_cells(struct hbase_scan *base, struct protobuf *cells)
{
    struct search *search = (struct search *)base;
    while (protobuf_seek(cells, ROW_CELL)) {
        struct text column = protobuf_find(cells->bytes, CELL_COLUMN);
        uint64_t millis = protobuf_find_number(cells->bytes, CELL_TIMESTAMP);
        if (!is_written(search->map, column))
            continue;
        if (millis <= now_millis() + MOST_WAIT_MILLIS)
            search->wait_until_millis = MAX(search->wait_until_millis, millis);
        else if (key_table_add(&search->map->future, CELL_KEY(search->key_hash, column)) ==
                 KEY_ABSENT)
            return error_no_memory(base->err);
    }
    return 0;
}

static int end_row(struct hbase_scan *base)
{
    if (((struct search *)base)->map->future.count <= MOST_CELLS)
        return 0;
    return error_set(base->err, EINVAL,
                     "%s/%s has over a million cells with a timestamp in the future, which would "
                     "hide new ones; write to other columns or another table",
                     base->hbase->source.name, base->table);
}

int future_cells_find(struct cell_map *map, struct hbase *hbase, const char *table,
                      struct error *err)
{
    struct search search = {.base = {.hbase = hbase,
                                     .table = table,
                                     .detail = DETAIL_COLUMNS,
                                     .since_millis = now_millis(),
                                     .err = err,
                                     .begin_row = begin_row,
                                     .take_cells = take_cells,
                                     .end_row = end_row},
                            .map = map};
    int status = hbase_scan_run(&search.base);
    while (status == 0 && now_millis() <= search.wait_until_millis)
        status = http_pause(1, err);
    return status;
}
