/* Tells a task on another machine where the inputs are, and opens them there. */
#pragma once

#include "fs/setup.h"

/* The folders' full paths and the sources' settings, with no password. It lasts as the setup does.
 */
int site_describe(struct setup *setup, char *const *folders, int count, struct text *out,
                  struct error *err);

/*
 * A store that can only open files. It opens a folder or a source when a file in it is first asked
 * for, so that a worker needs no other. One thread at a time.
 */
struct site_store {
    struct store base;
    struct text site;     /* is set before the first open */
    struct buffer places; /* struct site_place * */
    struct arena arena;
};

void site_store_init(struct site_store *store);
void site_store_free(struct site_store *store);
