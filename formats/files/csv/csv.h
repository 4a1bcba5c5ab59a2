#pragma once

#include "engine/io/format.h"
#include "engine/io/sink.h"

extern const struct format csv_format, tsv_format;
extern const struct sink_type csv_sink, tsv_sink;
