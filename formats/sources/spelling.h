/* Text keeps its characters when it is written, and is then read in the dialect of its new file. */
#pragma once

#include "engine/values/value.h"

/*
 * NULL unless a number or a time would read as another, or as none, in a column of this dialect.
 * Otherwise what that column has, and the way out.
 */
const char *spelling_clash(struct value value, unsigned dialect);
