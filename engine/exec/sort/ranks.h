/* Cheap stand-ins for a sort's first key, by which most rows are seen not to be among the best. */
#pragma once

#include "engine/vectors/vector.h"

/* A row of lower rank sorts before one of higher rank. Equal ranks say nothing. */
void ranks_make(const struct vector *ordered, uint32_t count, bool descending, uint64_t *out);
/* Moves the word that sorting would put at `place` there, with none greater before it or less
 * after. */
void words_select(int64_t *words, size_t count, size_t place);
