/* Builds one table's b-tree, from the left, in SQLite's documented file format. */
#pragma once

#include "engine/io/output.h"
#include "engine/values/value.h"

enum { SQLITE_PAGE_BYTES = 8192 };

/* SQLite's varint, high bits first, for numbers below 2^56. */
static inline size_t sqlite_varint_size(uint64_t number)
{
    return (size_t)(70 - __builtin_clzll(number | 1)) / 7;
}

static inline char *sqlite_varint_put(char *to, uint64_t number)
{
    for (size_t later = number < 0x80 ? 0 : sqlite_varint_size(number) - 1; later; later--)
        *to++ = (char)(number >> 7 * later | 0x80);
    *to++ = (char)(number & 0x7f);
    return to;
}

struct sqlite_pages;

/* `empty` is a whole database, in which page `root` is an empty table. NULL on failure. */
struct sqlite_pages *sqlite_pages_open(struct text empty, uint32_t root, const char *scratch_folder,
                                       struct error *err);
int sqlite_pages_add(struct sqlite_pages *pages, struct text records, struct error *err);
/* Finishes the table and writes the whole database. */
int sqlite_pages_write(struct sqlite_pages *pages, struct output *output, struct error *err);
void sqlite_pages_close(struct sqlite_pages *pages); /* accepts NULL */
