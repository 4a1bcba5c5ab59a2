/*
 * The head of a container file. A block's offset, as splits count it, is that of the marker before
 * it; so the data starts at the header's own marker.
 */
#pragma once

#include "engine/io/format.h"
#include "formats/files/avro/block.h"
#include "formats/files/avro/types.h"
#include "formats/files/avro/wire.h"

/* A schema's syntax. The table of types follows it. */
struct avro_syntax {
    uint64_t sync_offset;
    /* Zeros where a scan can read the file's own cheaply, so that files may share one schema. */
    char sync[AVRO_SYNC_BYTES];
    uint64_t codec;
};

static inline const struct avro_syntax *avro_syntax_of(const struct file_schema *file_schema)
{
    return (const void *)file_schema->syntax.data;
}

static inline struct avro_types avro_types_of(const struct file_schema *file_schema)
{
    return avro_types_view(file_schema->syntax.data + sizeof(struct avro_syntax));
}

int avro_header_probe(struct input *input, const struct read_options *options,
                      struct file_schema *file_schema, uint64_t *offset, struct error *err);
/* Appends the text of the schema, and a NUL. */
int avro_header_schema(struct input *input, struct buffer *out, struct error *err);
/* The header of a file under snappy. */
void avro_header_append(struct buffer *out, struct text schema, const char *sync);
