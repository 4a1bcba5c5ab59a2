#pragma once

#include "engine/io/sink.h"

/* Appends each row as a record, after its size in 4 bytes. The sink needs summaries. */
int sqlite_records_encode(const struct sink *sink, const struct columns *columns,
                          struct buffer *part, struct error *err);
