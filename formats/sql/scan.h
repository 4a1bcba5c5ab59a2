#pragma once

#include "engine/rows/format.h"

/* Reads the streams of sql_snapshot_new(). */
extern const struct format sql_format;
