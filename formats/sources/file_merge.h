/* Writes a file's old rows together with new ones, as append and upsert ask. */
#pragma once

#include "engine/io/source.h"

struct file_merge {
    const struct write_order *order;
    struct input_file old; /* of size 0 if there is none */
    const struct sink_type *sink;
    const char *scratch_folder;
    const char *const *names; /* of the new rows' columns */
    uint32_t width;
    struct text rows; /* encoded values, one row after another, followed by slack */
};

int file_merge_write(const struct file_merge *merge, struct output *output, struct error *err);
