/* The queries by which the engine matches an upsert's rows with those of a file. */
#pragma once

#include "engine/io/source.h"

/* `old` and `new` are sources that can stand in a join's parentheses. */
void upsert_query_write(const struct write_order *order, enum match match, const char *old,
                        const char *new, struct buffer *out);
