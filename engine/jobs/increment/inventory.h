/* Matches a source's files with the known ones, to find what is new. docs/pipelines.md has the
 * rules. */
#pragma once

#include "engine/jobs/increment/file_view.h"
#include "engine/jobs/increment/known_files.h"

/* For which a file must be left alone before a last line with no end counts as a row. */
#define QUIET_NANOS (30 * NANOS_PER_SECOND)

struct found_file {
    struct file_view view;
    const char *live; /* if it has a rotated name: the path that it was written under */
    bool is_beside;   /* it lies beside the source's files, and is none of them */

    enum { FOUND_UNDECIDED, FOUND_UNCHANGED, FOUND_COPY, FOUND_READ } verdict;
    const struct known_file *known; /* that it is or continues; NULL if it is new */
    struct file_reading reading;
    struct known_file next; /* as it will be known, unless it is a copy */
    bool has_news;
    uint64_t start_offset; /* of those, in its view */
    uint64_t end;          /* of those, in the file */
    bool was_settled;      /* so that its identity vouches for what was read */
    bool has_cut_line;     /* at its end, which goes on in the file that it is a copy of */
    bool waits_for_quiet;  /* its last line does */
};

/* Starts zeroed, but for the fields up to `is_first`. */
struct inventory {
    const struct engine *engine;
    const struct query *query;
    const struct buffer *known; /* struct known_file */
    bool is_first;              /* there is no position yet */

    struct listing listing;
    struct buffer found;  /* struct found_file */
    struct buffer owners; /* for each known file, the struct found_file * that is it; or NULL */
    struct key_table paths;
    struct buffer places; /* struct place, for each of those */
    struct arena arena;
};

/* What is at a path, and what was. Either may be NULL. */
struct place {
    struct found_file *found;
    const struct known_file *known;
    bool has_rotations; /* some file has a rotated name of it */
};

#define SCOPED_INVENTORY __attribute__((cleanup(inventory_free))) struct inventory

static inline struct found_file *inventory_file(const struct inventory *self, size_t place)
{
    return place < BUFFER_COUNT(&self->found, struct found_file)
               ? BUFFER_ITEMS(&self->found, struct found_file) + place
               : NULL;
}

#define FOR_FOUND_FILES(file, inventory)                                                           \
    for (size_t file##_place = 0; ((file) = inventory_file(inventory, file##_place));              \
         file##_place++)

static inline struct found_file **inventory_owner(const struct inventory *self,
                                                  const struct known_file *known)
{
    return BUFFER_ITEMS(&self->owners, struct found_file *) +
           (known - BUFFER_ITEMS(self->known, struct known_file));
}

/* These three are called in turn. inventory_list.c: finds the files, and puts them in the rows'
 * order. */
int inventory_list(struct inventory *self, struct error *err);
/* inventory_match.c: gives each its verdict. Fails if bytes that were written have changed. */
int inventory_match(struct inventory *self, struct error *err);
/* inventory_news.c: settles what is to be read of each. */
int inventory_find_news(struct inventory *self, struct error *err);
/* Call after reading that. Fails with INPUT_CHANGED if it was not what was found. */
int inventory_verify(struct inventory *self, struct error *err);
void inventory_free(struct inventory *self);

struct place inventory_place(const struct inventory *self, struct text path);
/* Whether rows may be added to it. */
bool inventory_may_grow(const struct inventory *self, const struct found_file *file);
/* Its decoded bytes as they were listed. `room` must outlast the input. */
int inventory_open(const struct inventory *self, struct found_file *file, struct input_file *room,
                   struct input **out, struct error *err);
