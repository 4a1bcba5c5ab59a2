/* A chart of the numeric columns against the first: bars for categories, else lines. */
#pragma once

#include "engine/io/sink.h"

extern const struct sink_type svg_sink;
