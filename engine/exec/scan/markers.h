/*
 * A marker such as NA is missing only in a column whose other values are numbers or times all
 * through its file. The head of a file gives a guess, and a run that comes to depend on it has it
 * checked.
 */
#pragma once

#include "engine/io/format.h"

enum { SAW_MEASURE = 1, SAW_WORD = 2 };

/* Adds to `seen`, a byte for each column, what the batch holds in those that are guessed. */
void markers_survey(const struct file_schema *file_schema, struct batch *batch, char *seen,
                    struct arena *scratch);
