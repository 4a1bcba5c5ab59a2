/* The files that a query's source stands for, in name order, as they were at one moment. */
#pragma once

#include "engine/base/waiting.h"
#include "engine/query/partition.h"
#include "engine/query/query.h"

#include <stdatomic.h>

struct passed_file {
    const char *path, *reason;
};

/* Starts zeroed, but for the first two. */
struct listing {
    bool notes_passed;
    bool awaits_files;     /* so it may be empty, and a link may lead to no file yet */
    bool lacks_source;     /* with awaits_files: the source itself does not exist yet */
    bool spans_containers; /* otherwise its files lie within one, or outside all */
    struct buffer files;   /* struct input_file */
    struct buffer passed;  /* struct passed_file, in name order: what is not read */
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

/* So that a folder's listing passes it over. */
static inline bool name_is_hidden(const char *name)
{
    return *name == '.' || *name == '_';
}

/* Opens no file. Fails with ECANCELED once the token is cancelled. */
int listing_make(const struct catalog *catalog, const struct query *query,
                 struct cancel_token *cancel_token, struct listing *listing, struct error *err);
/* Notes a file as not read, if the listing notes such. */
int listing_pass_over(struct listing *listing, const char *path, const char *reason,
                      struct error *err);
void listing_free(struct listing *listing);
