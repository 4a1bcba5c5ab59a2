#pragma once

#include "engine/io/format.h"
#include "engine/io/sink.h"

extern const struct format xml_format;
extern const struct sink_type xml_sink;
