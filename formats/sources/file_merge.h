/* Writes a file's old rows together with new ones, as append and upsert ask. */
#pragma once

#include "formats/sources/held_rows.h"

struct file_merge {
    const struct write_order *order;
    struct input_file old; /* of size 0 if there is none */
    const struct sink_type *sink;
    struct held_rows new;
};

int file_merge_write(const struct file_merge *merge, struct output *output, struct error *err);
