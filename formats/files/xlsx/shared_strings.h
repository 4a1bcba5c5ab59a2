/*
 * The strings that a workbook's cells name by number. They are read only as far as they are asked
 * for, and go to a scratch file past a share of the memory budget. Any thread may ask.
 */
#pragma once

#include "formats/files/xlsx/workbook.h"

struct shared_strings;

/* The workbook must outlast them. */
struct shared_strings *shared_strings_new(const struct workbook *workbook, struct error *err);
/* `out` lasts as long as both they and the arena do. Returns 1, or 0 if there is no such string. */
int shared_strings_find(struct shared_strings *strings, uint32_t number, struct text *out,
                        struct arena *arena, struct error *err);
/* Reads them all, so that their checksum is checked. */
int shared_strings_check(struct shared_strings *strings, struct error *err);
void shared_strings_free(struct shared_strings *strings); /* accepts NULL */
