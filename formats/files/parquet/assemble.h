/* Puts nested values together from their leaves' levels, as JSON. */
#pragma once

#include "formats/files/parquet/leaf.h"

/*
 * `readers` has one for each of the file's leaves, and those of `node` hold the same batch. NULL if
 * their levels do not agree.
 */
const struct vector *assemble(const struct schema *schema, const struct node *node,
                              struct leaf_reader *const *readers, struct selection rows,
                              struct arena *arena);
