/* What each driver's way of emptying a table is made of. */
#pragma once

#include "formats/databases/sql/link.h"

/* `cascades` is given the table's own_name, and names a table that a DELETE there would change. */
int sql_refuse_cascades(struct sql_link *link, const struct sql_table *table, const char *cascades,
                        struct error *err);
/* Those that are replaced. Fails if one is left. */
int sql_delete_rows(struct sql_link *link, const struct sql_table *table, struct error *err);
/* Puts the staged rows in the place of those that have their values in the partition columns. */
int sql_replace_partitions(struct sql_link *link, const struct sql_load *load,
                           struct sql_table *table, struct error *err);
