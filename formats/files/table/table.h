#pragma once

#include "engine/io/sink.h"

/* out.txt: an aligned table, for people. */
extern const struct sink_type table_sink;
