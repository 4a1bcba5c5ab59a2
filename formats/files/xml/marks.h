/*
 * The first stage of the fast path. It marks every quote and "<", and every byte that it cannot
 * vouch for: a character that XML forbids, or a reference that is neither a number nor predefined.
 * The marks do not depend on where the block starts.
 */
#pragma once

#include "engine/base/bytes.h"

/* Returns how many offsets it wrote. The block has slack, and `marks` room for 64 spare ones. */
typedef uint32_t marker(struct text block, char quote, uint32_t *marks);

marker marks_find_portable, marks_find_avx2;
