/* What the disk cache saves a run: its files' heads, and the tasks whose input has not changed. */
#pragma once

#include "engine/exec/scan/relation.h"
#include "engine/exec/scan/scan.h"

/* These fit struct engine. */
int file_schemas_probe(struct context *context, struct table *table, bool thorough,
                       struct error *err);
int partials_scan(struct pipeline *pipeline, struct scanner *scanner, struct error *err);

struct reusable_bytes {
    uint64_t bytes;
    bool is_current; /* otherwise they must be checked first */
};

/* Adds what a run into `consumer` would reuse to the entry for each of the relation's files. */
void partials_foresee(struct context *context, const struct relation *relation,
                      const struct oper *consumer, struct reusable_bytes *files);
