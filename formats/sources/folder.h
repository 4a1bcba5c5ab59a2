/* The file: scheme, a local folder. */
#pragma once

#include "engine/io/source.h"

extern const struct scheme folder_scheme;
