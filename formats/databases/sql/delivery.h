#pragma once

#include "engine/io/source.h"

/* The `deliver` of an sql_database. */
int sql_deliver(struct source *source, const struct catalog *catalog,
                const struct write_order *order, struct delivery **out, struct error *err);
