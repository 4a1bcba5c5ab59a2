/* Reads the sources file. Messages give a line and a key, never a value, which may be a secret. */
#pragma once

#include "engine/io/source.h"

struct source_section {
    struct source_settings settings;
    unsigned line;
};

/* Starts zeroed. */
struct source_config {
    struct buffer sections;    /* struct source_section */
    const char *const *hidden; /* the paths given, then the files with passwords; ends with NULL */
    struct buffer hidden_paths;
    struct arena arena;
};

int source_config_read(struct source_config *config, const char *file, const char *const *hidden,
                       struct error *err);
void source_config_free(struct source_config *config);
