#pragma once

#include "engine/base/error.h"

/* Fails, and says what the file is, if it starts as a known kind that is no text. */
int binary_file_refuse(struct text start, struct error *err);
