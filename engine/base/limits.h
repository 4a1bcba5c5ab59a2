/* The limits that docs/limits.md states. Input past one is refused by name. */
#pragma once

#include <stdint.h>

enum {
    LIMIT_RECORD_BYTES = 64 << 20,
    LIMIT_COLUMNS = 20000,
    LIMIT_NESTING = 256,
    LIMIT_DEPTH = 2000, /* of an expression, with those of the columns that it names */
    LIMIT_STEP_BYTES = 1024,
    LIMIT_STEPS = 64,
    LIMIT_SAVED_BYTES = 64 << 10,
    LIMIT_SAVED_QUERIES = 64, /* that one query reads, counting each mention */
    LIMIT_FOLLOWERS = 64,
    LIMIT_FOLLOWED_FILES = 1000,
    LIMIT_DIGITS = 38,
    LIMIT_DIRECTORY_BYTES = 256 << 20, /* of an archive */
};

/* What a tar file, or a part of a workbook, may unpack to. */
static inline uint64_t limit_unpacked(uint64_t stored_bytes)
{
    return ((uint64_t)1 << 30) + 200 * stored_bytes;
}

#define TOO_LONG_RECORD "the record passes the limit of 64 MiB"
#define TOO_MANY_COLUMNS "the table passes the limit of 20,000 columns"
#define TOO_DEEP "nesting passes the limit of 256"
#define TOO_DEEP_IN_ALL                                                                            \
    "an expression, with the columns that it is made from, passes the limit of 2,000 levels"
#define TOO_MANY_DIGITS "overflow: an exact number passes the limit of 38 digits"
#define TOO_LONG_DIRECTORY "the archive's directory passes the limit of 256 MiB"
#define TOO_MUCH_UNPACKED                                                                          \
    "what it unpacks to passes the limit of 1 GiB and 200 times its own size; unpack it first"
