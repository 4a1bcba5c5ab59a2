/* PostgreSQL, through libpq. */
#pragma once

#include "engine/rows/source.h"

extern const struct scheme postgres_scheme;
