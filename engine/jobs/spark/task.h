/* `siftfs task`: one task of one step, on a worker. It talks to the driver's code on its stdin. */
#pragma once

#include "engine/io/catalog.h"

/*
 * `build` is the coordinator's. `site` is set before the catalog's store is asked to open a file,
 * which is all that it is asked. A failure is one that Spark may retry; any other is reported.
 */
int spark_task_run(const char *build, const char *scratch, const struct catalog *catalog,
                   struct text *site, struct error *err);
