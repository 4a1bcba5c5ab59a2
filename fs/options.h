/* What -o sets. */
#pragma once

#include "engine/base/error.h"

#define SIZE_UNSET UINT64_MAX

struct options {
    const char *state, *cache; /* NULL for the defaults */
    const char *sources;       /* or NULL */
    uint64_t cache_size, memory;
    unsigned threads; /* 0 for the default */
    bool append_only, allow_other, read_only, no_exec, foreground;
};

static const struct options DEFAULT_OPTIONS = {.cache_size = SIZE_UNSET, .memory = SIZE_UNSET};

/* Reads a comma-separated list, and keeps pointers into it. */
int options_parse(struct options *options, char *list, struct error *err);
/* A number with an optional K, M, G or T. */
bool size_parse(const char *text, uint64_t *out);
