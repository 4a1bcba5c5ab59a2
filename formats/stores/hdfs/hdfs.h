/* The webhdfs: and swebhdfs: schemes, a folder of HDFS. */
#pragma once

#include "engine/io/source.h"

extern const struct scheme hdfs_scheme;
