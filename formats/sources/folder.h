/* The file: scheme, a local folder. */
#pragma once

#include "engine/rows/source.h"

extern const struct scheme folder_scheme;
