#pragma once

#include "engine/rows/format.h"
#include "engine/rows/sink.h"

extern const struct format csv_format, tsv_format;
extern const struct sink_type csv_sink, tsv_sink;
