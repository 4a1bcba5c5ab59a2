/* A query's rows in a scratch file, while they wait for a file's old rows. */
#pragma once

#include "engine/io/source.h"

/* Starts zeroed, but for the first. */
struct held_rows {
    const struct sink_type *final; /* that they are bound for */
    const char *const *names;
    uint32_t width;
    const char *scratch_folder;
    struct text encoded; /* once mapped: values, one row after another, followed by slack */
    bool is_open;
    int fd;
    uint64_t bytes;
    struct arena arena;
};

/* Its settings are a struct held_rows. */
extern const struct sink_type holding_sink;

int held_rows_map(struct held_rows *held, struct error *err);
void held_rows_free(struct held_rows *held);
