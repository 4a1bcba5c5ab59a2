/* Which cell each column of a result goes to, and rows as the gateway takes them. */
#pragma once

#include "engine/base/key_table.h"
#include "formats/databases/hbase/cell_summary.h"
#include "formats/databases/hbase/gateway.h"

/* Starts zeroed. */
struct cell_map {
    uint32_t width, key;
    const char *key_name;
    /* family:qualifier for each but the key, and last the one that holds a row with no value */
    struct text *columns;
    struct key_table families; /* all that are written to */
    struct buffer bytes_list;  /* for BYTES_ATTRIBUTE */
    bool deletes_missing;      /* the caller sets this */
    struct key_table future;   /* the CELL_KEY of each cell that would hide a new one */
    struct arena arena;
};

/* A cell's digest, with the slack that a key needs. */
#define CELL_KEY(key_hash, column)                                                                 \
    ((struct text){(const char *)(uint64_t[2]){cell_digest(key_hash, column)}, sizeof(uint64_t)})

int cell_map_init(struct cell_map *map, const struct write_order *order, const struct sink *sink,
                  struct error *err);
/* Checks the keys and that no cell would be hidden, and adds the cells that the rows will make. */
int cell_map_survey(const struct cell_map *map, const struct cells *cells,
                    struct cell_summary *summary, struct error *err);
/* Appends to a cell set, in the form that senders_add() takes. */
int cell_map_encode(const struct cell_map *map, const struct cells *cells, struct buffer *set,
                    struct error *err);
void cell_map_free(struct cell_map *map);
