/* The types of Avro and Parquet that hold no others, and a value's way into one. */
#pragma once

#include "engine/values/value.h"

enum scalar_kind {
    SCALAR_BOOLEAN,
    SCALAR_INT32,
    SCALAR_INT64,
    SCALAR_FLOAT,
    SCALAR_DOUBLE,
    SCALAR_STRING,
    SCALAR_BYTES,
    SCALAR_FIXED,
};

enum logical {
    LOGICAL_NONE,
    LOGICAL_DECIMAL,
    LOGICAL_BIG_DECIMAL, /* Avro's alone */
    LOGICAL_DATE,
    LOGICAL_CLOCK, /* a time of day */
    LOGICAL_TIMESTAMP,
    LOGICAL_UUID,
    LOGICAL_DURATION,
};

struct scalar_type {
    enum scalar_kind kind;
    enum logical logical;
    uint32_t size; /* of a fixed */
    uint32_t precision;
    uint32_t scale; /* digits after the point, also of a time's seconds */
};

/* A value as it is written: no logical type is applied. */
union scalar {
    int64_t number; /* also a boolean, or the place of an enum's symbol */
    float narrow;
    double real;
    struct text bytes;
};

/* A union's branches are tried in this order, so that a value keeps its type if it can. */
enum effort {
    AS_DEFAULT, /* only for a schema's default, which may be rounded in any way */
    AS_IT_IS,
    CONVERTED, /* text is read as the type, and anything is written as a string */
    ROUNDED,   /* also, a fraction becomes the nearest float or double */
};

/* False if the value does not fit. Bytes are the value's own, or lie in the arena. */
bool scalar_convert(const struct scalar_type *type, struct value value, enum effort effort,
                    struct arena *arena, union scalar *out);
/* Text as whatever else it spells. Here 007 is a number, since a schema asks for one. */
struct value scalar_read_text(struct value text, struct arena *arena);
/* Whether it is as bytes print: \x, then two hex digits each, here of either case. */
bool text_spells_bytes(struct text text);
