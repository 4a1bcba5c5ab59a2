/*
 * A job's parameters, which {NAME} stands for. A list of them is a text of names and values in
 * turn, each ended by a NUL. A value is put in only once its place is known, so it is never syntax.
 */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/buffer.h"

struct parameter {
    const char *name, *value;
};

void parameters_add(struct buffer *list, const char *name, const char *value);
/* Moves past the list's first. False if it is empty. */
bool parameters_next(struct text *list, struct parameter *out);
/* NULL if there is none of that name. */
const char *parameters_find(struct text list, struct text name);
/* If the text starts with a {NAME} of the list, moves past that and returns its value. */
const char *parameters_take(struct text list, const char **text);

enum parameter_use { FILL_TEXT, FILL_FILE_NAME, FILL_PATTERN };

/* A copy with each {NAME} filled in. In a regular expression or a glob, a value matches itself. */
char *parameters_fill(struct text list, struct text text, enum parameter_use use,
                      struct arena *arena);
