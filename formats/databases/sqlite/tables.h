/*
 * The tables and views of a database file, as the entries of a store. `file` is a full path. An
 * entry's name is its table's, with %2F for a slash and %25 for a percent sign. `label` starts each
 * message, and outlasts a stream that is opened with it.
 */
#pragma once

#include "engine/io/store.h"

int sqlite_tables_stat(const char *file, const char *name, const char *label,
                       struct store_entry *out, struct error *err);
int sqlite_tables_list(const char *file, const char *label, store_visitor *visit, void *context,
                       struct error *err);
int sqlite_tables_open(const char *file, const char *name, const char *label, struct stream **out,
                       struct error *err);
