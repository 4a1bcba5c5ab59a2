/* Looks up a column of short texts in a key table, many at a time. */
#pragma once

#include "engine/base/key_table.h"
#include "engine/vectors/batch.h"

/*
 * Sets ids[i], or KEY_ABSENT, for the keys up to the first that is no short text, and returns how
 * many those are. Ors any KEY_ABSENT into `absent`. The table is not empty.
 */
size_t short_keys_find(const struct key_table *table, const struct value *keys, size_t count,
                       uint32_t *ids, uint32_t *absent);
