/* A compressed file as if it were plain, so that a rotated log can be compared and continued. */
#pragma once

#include "engine/io/input_file.h"

/*
 * Decodes the file into a nameless one, and puts a stream of that in the place of `stream`, which
 * is the file's own. It keeps the identity and the descriptor that that has now, but for the size.
 */
int unpacked_open(const struct input_file *file, const char *scratch_folder, struct stream **stream,
                  struct error *err);
