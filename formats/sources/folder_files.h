/* Making and removing files in a source that is a local folder. */
#pragma once

#include "engine/io/source.h"

/* These two return a descriptor, or -1 with errno set. */
int folder_enter(int parent, const char *name, bool may_make);
int folder_open_parent(struct store *store, const char *path, bool may_make);

int folder_write(int fd, struct text bytes, const char *path, struct error *err);

int folder_create_file(struct source *source, const char *path, struct new_file **out,
                       struct error *err);
int folder_remove_file(struct source *source, const char *path, struct error *err);
