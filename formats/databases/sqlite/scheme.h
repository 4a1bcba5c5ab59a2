/* The sqlite: scheme, a database file that stages may write to. */
#pragma once

#include "engine/io/source.h"

extern const struct scheme sqlite_scheme;
