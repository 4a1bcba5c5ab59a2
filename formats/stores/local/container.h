/* A container is a file that opens as a folder, such as an archive or a database. */
#pragma once

#include "engine/io/store.h"

/* The file that a path leads into, and the rest of the path, which is "" for the file itself. */
struct contained {
    struct store *store;
    const char *path;
    struct store_entry entry;
    const char *inner;
    const char *whole_path; /* lasts as long as any stream opened for it; the others do not */
    const char *scratch_folder;
};

/* As in struct store. */
struct container {
    const char *extensions[12];
    const struct format *format; /* set if it is a workbook: that of its sheets */
    int (*stat)(const struct contained *place, struct store_entry *out, struct error *err);
    int (*list)(const struct contained *place, store_visitor *visit, void *context,
                struct error *err);
    int (*open)(const struct contained *place, struct stream **out, struct error *err);
};

/* A store that is another, but for showing its containers' insides. */
struct container_store {
    struct store base;
    struct store *plain;
    const struct container *const *containers; /* ends with NULL */
    const char *scratch_folder;                /* may not exist yet */
};

void container_store_init(struct container_store *store, struct store *plain,
                          const struct container *const *containers, const char *scratch_folder);
