#pragma once

#include "engine/io/source.h"
#include "formats/stores/local/container.h"

/* A catalog of every format, sink and codec, over this store. */
struct catalog registry_catalog(struct store *store);
/* For a container_store. Ends with NULL. */
extern const struct container *const REGISTRY_CONTAINERS[];
/* What a url in the sources file may start with. Ends with NULL. */
extern const struct scheme *const REGISTRY_SCHEMES[];
