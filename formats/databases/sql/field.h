/* From what a server prints to values. */
#pragma once

#include "formats/databases/sql/driver.h"

struct sql_reading {
    struct arena *arena;
    unsigned dialect;
    bool has_raw_bytes;
};

/* What its kind cannot hold, such as a date of 0000-00-00, stays a string. A failure ends in NUL.
 */
struct value sql_field_read(const struct sql_reading *reading, enum sql_kind kind,
                            struct text field);
/* A string that spells an array or an object, as a nested value. Any other passes. */
struct value sql_json_read(struct value json, struct arena *arena);
