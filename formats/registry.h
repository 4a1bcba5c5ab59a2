#pragma once

#include "engine/rows/catalog.h"
#include "formats/io/container.h"

/* A catalog of every format, sink and codec, over this store. */
struct catalog registry_catalog(struct store *store);
/* For a container_store. Ends with NULL. */
extern const struct container *const REGISTRY_CONTAINERS[];
