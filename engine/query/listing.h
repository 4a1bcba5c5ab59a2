/* The files that a query's source stands for, in name order, as they were at one moment. */
#pragma once

#include "engine/base/waiting.h"
#include "engine/query/query.h"

#include <stdatomic.h>

/* Starts zeroed. */
struct listing {
    struct buffer files; /* struct input_file */
    struct arena arena;
};

static inline uint32_t listing_count(const struct listing *listing)
{
    return (uint32_t)BUFFER_COUNT(&listing->files, struct input_file);
}

static inline struct input_file *listing_file(const struct listing *listing, uint32_t place)
{
    return BUFFER_ITEMS(&listing->files, struct input_file) + place;
}

/* Opens no file. Fails with ECANCELED once the token is cancelled. */
int listing_make(const struct catalog *catalog, const struct query *query,
                 struct cancel_token *cancel_token, struct listing *listing, struct error *err);
void listing_free(struct listing *listing);

/* A folder named key=value on the way to a file. */
struct partition {
    struct text key;
    struct value value;
};

/* Moves `*path` past its next such folder. False if there is none. */
bool partition_take(const char **path, struct arena *arena, struct partition *out);
/* The value of _file. */
struct value path_value(const char *path, struct arena *arena);
