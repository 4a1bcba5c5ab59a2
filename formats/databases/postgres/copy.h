/* Loads with COPY: in binary, which spares the server parsing, unless a column's type is unknown.
 */
#pragma once

#include "formats/databases/sql/driver.h"

int postgres_load_begin(struct sql_link *link, struct sql_load *load, struct error *err);
int postgres_encode(const struct sql_load *load, const struct cells *cells, struct buffer *part,
                    struct error *err);
int postgres_load_part(struct sql_link *link, struct sql_load *load, struct text part,
                       struct error *err);
int postgres_load_end(struct sql_link *link, struct sql_load *load, struct error *err);
