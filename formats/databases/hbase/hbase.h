/* The hbase+http: and hbase+https: schemes, the tables behind an HBase REST gateway. */
#pragma once

#include "engine/io/source.h"

extern const struct scheme hbase_scheme;
