/* Wires the stores, formats and engine together as the options ask. */
#pragma once

#include "engine/exec/core/context.h"
#include "formats/sources/sources.h"
#include "formats/stores/local/container.h"
#include "fs/options.h"

struct setup {
    struct store *local;
    struct container_store inputs;
    struct sources sources;
    struct catalog catalog;
    struct engine engine;
    const char *state_folder; /* NULL if nothing is stored */
    struct text site;         /* for tasks on other machines */
    int state_lock;
    struct arena arena;
};

#define SCOPED_SETUP __attribute__((cleanup(setup_free))) struct setup

/* With `stored`, takes the state folder and opens the cache. Starts the workers. */
int setup_init(struct setup *setup, const struct options *options, char *const *folders, int count,
               bool stored, struct error *err);
void setup_free(struct setup *setup);
