/* What all the values of a result's column have in common. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/values/narrow.h"
#include "engine/vectors/vector.h"

enum column_type {
    COLUMN_EMPTY, /* every value is missing */
    COLUMN_BOOL,
    COLUMN_INTEGER,
    COLUMN_DECIMAL,
    COLUMN_DOUBLE,
    COLUMN_DATE,
    COLUMN_TIME,
    COLUMN_TEXT,
    COLUMN_NESTED,
    COLUMN_BYTES,
};

struct extreme {
    struct value value;  /* as it is ordered; its bytes, if it has any, are `bytes` */
    struct buffer bytes; /* as it prints */
};

enum { FRACTION_EXACT = 1, FRACTION_SPELLS_DOUBLE = 2 };

/* Starts zeroed. */
struct summary {
    uint32_t types;       /* a bit for each column_type seen */
    uint32_t known_types; /* the same, for just the values that are not untyped text */
    uint64_t missing;
    uint32_t whole_digits, scale; /* the most that any exact number has */
    uint32_t width;               /* the most terminal cells that a value prints in */
    bool has_nanos;               /* a time is finer than microseconds */
    bool has_far_time;            /* a time's nanoseconds since 1970 do not fit 64 bits */
    bool has_long_integer;        /* a double would change it */
    uint8_t long_fractions;       /* the kinds seen of those that a double would print otherwise */
    struct extreme min, max;
};

/* Which costly parts of a summary are wanted. */
enum summary_parts { SUMMARY_TYPES = 0, SUMMARY_WIDTH = 1, SUMMARY_RANGE = 2 };

/* A marker in a column of numbers or times, which adds only its width to a summary. */
static inline bool summary_is_marker(struct value value)
{
    return value_is_text(value) && value.dialect & DIALECT_MEASURES &&
           text_is_marker(value_bytes(value));
}

int summary_add_vector(struct summary *summary, const struct vector *vector, uint32_t count,
                       enum summary_parts parts, struct arena *scratch, struct error *err);
/* Adds the type and the digits of one value. */
void summary_add_type(struct summary *summary, struct value value, struct arena *scratch);
/* Merges all but the range. */
void summary_unite(struct summary *into, const struct summary *other);
void summary_encode(const struct summary *summary, struct buffer *out);
/* Merges in an encoded summary of later rows, and moves past it. */
int summary_merge(struct summary *into, const char **from, struct error *err);

static inline unsigned summary_has(const struct summary *summary, enum column_type type)
{
    return summary->types >> type & 1;
}

static inline bool summary_fits_doubles(const struct summary *summary)
{
    return !summary->has_long_integer && !summary->long_fractions;
}

/* The narrowest type that holds every value. */
enum column_type summary_type(const struct summary *summary);
/* Whether that is text only because a typed source gave values of several types. */
bool summary_is_mixed(const struct summary *summary);
/* Whether some have an exponent, and the others are doubles too, if printed at more length. */
bool summary_spells_doubles(const struct summary *summary);
const char *column_type_name(enum column_type type);
void summary_free(struct summary *summary);

/* Text for a terminal, with control characters spelled out. Returns its width in cells. */
uint32_t text_show(struct text text, struct buffer *out /* may be NULL */);
