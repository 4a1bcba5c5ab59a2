#pragma once

#include "engine/rows/catalog.h"

/* A catalog of every format, sink and codec, over this store. */
struct catalog registry_catalog(struct store *store);
