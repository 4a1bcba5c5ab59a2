/* PostgreSQL, through libpq. */
#pragma once

#include "engine/io/source.h"

extern const struct scheme postgres_scheme;
