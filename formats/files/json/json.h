/* JSON Lines, arrays of objects and objects one after another, in and out. */
#pragma once

#include "engine/io/format.h"
#include "engine/io/sink.h"

extern const struct format json_format, jsonl_format;
extern const struct sink_type json_sink, jsonl_sink;
