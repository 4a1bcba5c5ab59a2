/* The named sources, and a store that shows each of them beside the inputs. */
#pragma once

#include "formats/sources/config.h"
#include "formats/stores/local/container.h"

/* Starts zeroed. */
struct sources {
    struct store store;
    struct store *inputs;
    struct source **list;           /* ends with NULL */
    struct container_store *opened; /* for each source, its files with their containers open */
    struct source_config config;
};

/* Contacts no server. `hidden` lists the local paths that are no data, and ends with NULL. */
int sources_open(struct sources *sources, const char *file, const struct scheme *const *schemes,
                 const struct catalog *catalog, struct container_store *inputs,
                 const char *const *hidden, struct error *err);
void sources_close(struct sources *sources);
