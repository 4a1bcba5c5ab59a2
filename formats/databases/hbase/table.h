/* A table as an input. Its size stands for its regions, so that the engine's ranges share them out.
 */
#pragma once

#include "engine/io/format.h"
#include "formats/databases/hbase/gateway.h"

enum { REGION_BYTES = 4 << 20 };

struct hbase_table {
    struct stream stream;
    struct hbase *hbase;
    const char *name;
    struct http_reply regions;
    struct buffer starts; /* struct text: of each region, ascending, the first empty */
};

extern const struct format hbase_format;
