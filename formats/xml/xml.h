#pragma once

#include "engine/rows/format.h"
#include "engine/rows/sink.h"

extern const struct format xml_format;
extern const struct sink_type xml_sink;
