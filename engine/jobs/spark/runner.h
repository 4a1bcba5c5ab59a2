/* What engine = spark offers the jobs. */
#pragma once

#include "engine/jobs/runner/runner.h"

extern const struct runner spark_runner;

/* An engine to check a stage's query with. It fails with ENOTSUP rather than do a cluster's work.
 */
struct engine spark_checking_engine(const struct engine *engine);
