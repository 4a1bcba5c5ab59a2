/* The columns that a file's path gives it. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/io/read_options.h"
#include "engine/values/value.h"

/* What Hive writes as %XX in a folder's name, beside control characters. */
#define PARTITION_ESCAPED "\"#%'*/:=?\\{[]^\x7f"

/* A folder named key=value on the way to a file. */
struct path_column {
    struct text key;
    struct value value;
};

/* Moves `*path` past its next such folder. False if there is none. */
bool partition_take(const char **path, struct arena *arena, struct path_column *out);

/* Appends the name of such a folder. Fails for a value that would read back as another. */
int partition_append(struct buffer *out, const char *key, struct value value, struct error *err);

/* As a query sees it. */
static inline struct value partition_value(const struct path_column *partition,
                                           const struct read_options *options)
{
    struct value value = partition->value;
    return value_is_text(value) && read_options_is_null(options, value_bytes(value))
               ? value_missing()
               : value;
}

/* The value of _file. */
struct value path_value(const char *path, struct arena *arena);
