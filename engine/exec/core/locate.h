/* Turns offsets into line numbers. Lines are counted only when a message needs one. */
#pragma once

#include "engine/exec/core/context.h"
#include "engine/io/input.h"
#include "engine/values/encoding.h"

/* Counts onwards through one file at a time. Starts zeroed. */
struct locator {
    const struct numbered_file *file;
    struct input *input;
    struct buffer block;
    uint64_t block_offset, offset, line;
    bool after_return;
};

#define SCOPED_LOCATOR __attribute__((cleanup(locator_free))) struct locator

/* Moves to an origin that is not before the last one, and sets `file`, `input` and `line`. */
int locator_seek(struct locator *locator, struct context *context, struct origin origin,
                 struct error *err);
void locator_free(struct locator *locator);

/* Fails with the fault's message after its place. */
int locate_fault(struct context *context, struct origin origin, const struct error *fault,
                 struct error *err);
