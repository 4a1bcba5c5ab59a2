/*
 * Loads with prepared INSERTs of many rows. LOAD DATA LOCAL would let a server ask for files, turns
 * bad values and repeated keys into warnings, and is off by default in MySQL.
 */
#pragma once

#include "formats/databases/sql/driver.h"

int maria_load_begin(struct sql_link *link, struct sql_load *load, struct error *err);
int maria_encode(const struct sql_load *load, const struct cells *cells, struct buffer *part,
                 struct error *err);
int maria_load_part(struct sql_link *link, struct sql_load *load, struct text part,
                    struct error *err);
void maria_load_free(struct sql_load *load);
