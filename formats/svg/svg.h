/* A chart of the numeric columns against the first: bars for categories, else lines. */
#pragma once

#include "engine/rows/sink.h"

extern const struct sink_type svg_sink;
