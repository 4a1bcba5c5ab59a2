/* The folders and the journal of a destination of partitioned files. Paths are below its source. */
#pragma once

#include "engine/io/source.h"
#include "engine/query/journal.h"

struct destination {
    struct source *source;
    const char *path;
    struct path home; /* of its journal */
};

struct destination destination_of(struct source *source, const char *path);

struct folder_entry {
    const char *path;
    struct store_entry entry;
};

/* Appends a folder's entries. One that is not there has none. */
int destination_list(const struct destination *self, const char *folder, struct arena *arena,
                     struct buffer *entries, struct error *err);
int destination_record(const struct destination *self, struct text token, enum journal_entry entry,
                       struct error *err);
/* Returns the entries of one write. */
int destination_entries_of(const struct destination *self, struct text token, struct error *err);

/* In these two, `folders` holds the write's own as const char *, or is NULL to have them sought. */
/* Removes the files that a committed replacement takes the place of. */
int destination_clean(const struct destination *self, struct text token,
                      const struct buffer *folders, struct error *err);
int destination_undo(const struct destination *self, struct text token,
                     const struct buffer *folders, struct error *err);

/* Marks the write as begun. A replacement and another write never go on side by side. */
int destination_begin(const struct destination *self, struct text token, bool replaces,
                      struct error *err);
