/*
 * A file as one run reads it: a prefix, and then its bytes up to a fixed end, however it grows
 * meanwhile. It is opened by its path for each reader, so any number of files may have one.
 */
#pragma once

#include "engine/io/input_file.h"

/* Starts zeroed, but for the first. It must not move. */
struct file_view {
    struct input_file listed;
    struct text prefix;
    uint64_t end;
    bool may_go_on;          /* so that a record with no end is left out, and is no fault */
    struct stream *unpacked; /* if set, stands in for a file that has to be decoded */
    struct store store;
};

/* The view's own input, which starts at that offset. */
struct input_file file_view_input(struct file_view *view, uint64_t start_offset);
/* Decodes the file into a nameless one. */
int file_view_unpack(struct file_view *view, const char *scratch_folder, struct error *err);
