/* The references and the white space in an attribute's value, for the fast path. */
#pragma once

#include "engine/values/value.h"

/* Marks a value that is still as it was written. It never leaves the format. */
enum { DIALECT_RAW = 1 << 15 };

/*
 * The size of the character reference or predefined entity at `at`, or 0 for anything else. Reads
 * up to 16 bytes.
 */
size_t reference_read(const char *at, uint32_t *character);
/* Makes raw values what a parser would report. reference_read() must take their references. */
void attributes_unescape(struct value *values, uint32_t count, struct arena *arena);
