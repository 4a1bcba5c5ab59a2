/* SQLite files as folders of tables and views, and as a result. */
#pragma once

#include "engine/io/sink.h"
#include "formats/stores/local/container.h"

extern const struct container sqlite_container;
extern const struct sink_type sqlite_sink;
