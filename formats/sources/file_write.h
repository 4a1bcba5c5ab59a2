/*
 * What a write means for any destination that is a file. The caller supplies a new, empty file
 * under another name, and after file_write_finish() renames it over the destination. For append
 * and upsert, that new file gets the old rows too.
 */
#pragma once

#include "engine/io/source.h"

struct file_write;

/*
 * Checks the path, refuses to create what exists, and sets the first four fields of `delivery`.
 * `store` holds order->path, and `draft` takes the new file's bytes. Nothing is written yet.
 */
int file_write_begin(const struct catalog *catalog, const struct write_order *order,
                     struct store *store, struct output *draft, struct delivery *delivery,
                     struct file_write **out, struct error *err);
/*
 * Call when the rows have been through the sink. For append and upsert, this reads the old file
 * and writes all of the draft, so keep other writers out from here to the rename.
 */
int file_write_finish(struct file_write *write, struct error *err);
void file_write_free(struct file_write *write); /* accepts NULL */

static inline bool file_write_keeps_old_rows(const struct write_order *order)
{
    return order->mode == WRITE_APPEND || order->mode == WRITE_UPSERT;
}

/* Refuses a path that could leave its source. file_write_begin() calls it too. */
int file_write_check_path(const char *path, struct error *err);
