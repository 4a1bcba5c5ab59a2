/* A batch of records: nothing but where their values lie, until a column is asked for. */
#pragma once

#include "engine/io/format.h"
#include "formats/files/json/fast_scan.h"
#include "formats/files/window.h"

struct json_rows {
    struct batch batch;
    struct scan *scan;
    struct fast_scanner fast;
    char *block;
    uint64_t block_offset;
};

/* False if memory runs out. fast_scanner_free() ends them. */
bool json_rows_init(struct json_rows *rows, struct scan *scan, struct arena *arena);
/* Emits what the fast scanner holds, which lies at the window's offset, and clears it. The bytes of
 * those records may change. */
int json_rows_flush(struct json_rows *rows, struct window *window);
