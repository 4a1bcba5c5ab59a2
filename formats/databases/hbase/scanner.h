/* Reads the cells of a range of rows, each row whole and once, whatever goes wrong on the way. */
#pragma once

#include "formats/databases/hbase/gateway.h"

enum hbase_detail { DETAIL_KEYS, DETAIL_COLUMNS, DETAIL_VALUES };

/* The callbacks return 0 to go on. The scan returns any other result at once. */
struct hbase_scan {
    struct hbase *hbase;
    const char *table;
    struct text start, end; /* an empty end is the table's */
    enum hbase_detail detail;
    uint32_t most_cells;     /* if not 0, the scan reads one page of so many, and ends no row */
    bool wants_all_versions; /* and not only the newest */
    /* If not 0, only cells from then on. With no last key to see, the end is taken on trust. */
    uint64_t since_millis;
    struct error *err;

    /* A row that was begun and not ended is to be forgotten: it comes again. */
    int (*begin_row)(struct hbase_scan *scan, struct text key);
    /* Takes the rest of a Row message. A row may come in several. */
    int (*take_cells)(struct hbase_scan *scan, struct protobuf *row);
    int (*end_row)(struct hbase_scan *scan);
};

int hbase_scan_run(struct hbase_scan *scan);
