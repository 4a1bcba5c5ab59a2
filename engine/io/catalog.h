/* Everything that the engine is given from outside: the inputs, and ways to read and write them. */
#pragma once

#include "engine/io/format.h"
#include "engine/io/sink.h"

/* Each list ends with NULL. */
struct catalog {
    struct store *store;
    const struct format *const *formats;
    const struct sink_type *const *sinks;
    const struct codec *const *compressions;
    const struct codec *transcoder; /* from read:encoding= to UTF-8 */
    struct source *const *sources;  /* NULL if none are named */
};

const struct format *catalog_format(const struct catalog *catalog, struct text name);
const struct sink_type *catalog_sink(const struct catalog *catalog, struct text extension);
/* Takes a compression's extension off the name and returns its codec, or NULL. */
const struct codec *catalog_strip_compression(const struct catalog *catalog, struct text *name);
/* The format that a file's extension stands for, or NULL. */
const struct format *catalog_format_of_file(const struct catalog *catalog, struct text name);
/* The same, of a file that may be compressed. */
const struct format *catalog_format_of_path(const struct catalog *catalog, const char *path);
