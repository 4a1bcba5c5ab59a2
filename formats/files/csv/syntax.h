#pragma once

#include "engine/io/format.h"

/* How one file is written. In a shape, the header's own text follows it. */
struct dialect {
    uint32_t width;        /* columns */
    uint32_t spare;        /* empty fields that a record may have after them */
    uint32_t usual_fields; /* in most records */
    uint32_t title_rows;
    char separator;
    char line_end; /* the last byte of a usual one */
    bool padded;   /* spaces around a field are not part of it */
    bool has_header;
};

static inline const struct dialect *dialect_of(const struct shape *shape)
{
    return (const struct dialect *)(const void *)shape->dialect.data;
}

static inline struct text dialect_header(const struct shape *shape)
{
    return text_between(shape->dialect.data + sizeof(struct dialect),
                        shape->dialect.data + shape->dialect.size);
}

int csv_probe(struct input *input, const struct read_options *options, char usual_separator,
              struct shape *shape, uint64_t *offset, struct error *err);
int csv_scan(struct scan *scan);
