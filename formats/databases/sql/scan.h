#pragma once

#include "engine/io/format.h"

/* Reads the streams of sql_snapshot_new(). */
extern const struct format sql_format;
