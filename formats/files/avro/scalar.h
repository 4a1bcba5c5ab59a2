/* Between values and the Avro types that hold no others. */
#pragma once

#include "formats/files/avro/types.h"
#include "formats/files/typed/logical.h"

static inline struct scalar_type avro_scalar_type(const struct avro_node *node)
{
    static const uint8_t kinds[AVRO_LINK + 1] = {
        [AVRO_BOOLEAN] = SCALAR_BOOLEAN, [AVRO_INT32] = SCALAR_INT32,
        [AVRO_INT64] = SCALAR_INT64,     [AVRO_FLOAT] = SCALAR_FLOAT,
        [AVRO_DOUBLE] = SCALAR_DOUBLE,   [AVRO_STRING] = SCALAR_STRING,
        [AVRO_ENUM] = SCALAR_STRING,     [AVRO_BYTES] = SCALAR_BYTES,
        [AVRO_FIXED] = SCALAR_FIXED};
    return (struct scalar_type){kinds[node->kind], node->logical, node->size, node->precision,
                                node->scale};
}

/* These are as in logical.h and scalar_convert(), with what Avro alone has. */
static inline struct value avro_logical_of_long(const struct avro_node *node, int64_t number,
                                                struct arena *arena)
{
    struct scalar_type type = avro_scalar_type(node);
    return logical_of_long(&type, number, arena);
}

struct value avro_logical_of_bytes(const struct avro_node *node, struct text bytes,
                                   struct arena *arena);
bool avro_scalar_convert(const struct avro_types *types, const struct avro_node *node,
                         struct value value, enum effort effort, struct arena *arena,
                         union scalar *out);
