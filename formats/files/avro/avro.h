/* Avro container files. */
#pragma once

#include "engine/io/format.h"
#include "engine/io/sink.h"

extern const struct format avro_format;
/* Its settings, if it has any, are the NUL-terminated text of a schema that the rows must fit. */
extern const struct sink_type avro_sink;
