/* The feed that reads a table's files. A task is a byte range of one file, or several small files.
 */
#pragma once

#include "engine/exec/phase.h"
#include "engine/exec/table.h"

struct scanner {
    struct feed base;
    struct context *context;
    const struct table *table;
    const struct plan *plan;
    uint32_t next_file;
    uint64_t next_offset; /* in that file, once it has been begun */
    bool begun;
    uint64_t expected;    /* where the last task committed stopped */
    struct buffer shared; /* struct input *: files that tasks share, oldest first */
    uint64_t counted;     /* stored bytes of the current file that the progress shows */
};

/* With no plan, it reads the files to be surveyed, and leaves their new names in task->bytes. */
void scanner_init(struct scanner *scanner, struct context *context, const struct table *table,
                  const struct plan *plan);
void scanner_free(struct scanner *scanner);
