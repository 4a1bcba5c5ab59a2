/* Parquet files. docs/architecture.md has an outline of the reader and the writer. */
#pragma once

#include "engine/io/format.h"
#include "engine/io/sink.h"

extern const struct format parquet_format;
extern const struct sink_type parquet_sink;
