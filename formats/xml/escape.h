/* The references and the white space in an attribute's value, for the fast path. */
#pragma once

#include "engine/base/arena.h"

/*
 * The size of the character reference or predefined entity at `at`, or 0 for anything else. Reads
 * up to 16 bytes.
 */
size_t reference_read(const char *at, uint32_t *character);
/* The value that a parser would report. Every reference must be one that reference_read() takes. */
struct text attribute_unescape(struct text raw, struct arena *arena);
