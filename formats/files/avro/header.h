/*
 * The head of a container file. A block's offset, as splits count it, is that of the marker before
 * it; so the data starts at the header's own marker.
 */
#pragma once

#include "engine/io/format.h"
#include "formats/files/avro/block.h"
#include "formats/files/avro/types.h"
#include "formats/files/avro/wire.h"

/* A shape's dialect. The table of types follows it. */
struct avro_dialect {
    uint64_t sync_offset;
    /* Zeros where a scan can read the file's own cheaply, so that files may share one shape. */
    char sync[AVRO_SYNC_BYTES];
    uint64_t codec;
};

static inline const struct avro_dialect *avro_dialect_of(const struct shape *shape)
{
    return (const void *)shape->dialect.data;
}

static inline struct avro_types avro_types_of(const struct shape *shape)
{
    return avro_types_view(shape->dialect.data + sizeof(struct avro_dialect));
}

int avro_header_probe(struct input *input, const struct read_options *options, struct shape *shape,
                      uint64_t *offset, struct error *err);
/* Appends the text of the schema, and a NUL. */
int avro_header_schema(struct input *input, struct buffer *out, struct error *err);
/* The header of a file under snappy. */
void avro_header_append(struct buffer *out, struct text schema, const char *sync);
