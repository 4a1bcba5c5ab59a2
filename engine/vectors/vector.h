/*
 * The values of one column in up to BATCH_ROWS rows, as plain arrays of one type.
 *
 * A row is regular, missing or odd. An odd row holds a value of another type, or one that a fast
 * reader passed over, as a tagged cell. The arrays hold 0 or empty text for rows that are not
 * regular, or at least a value that is safe to use, so a kernel runs over all rows, and then puts
 * the odd ones right one at a time. A really mixed column is a vector with many odd rows.
 *
 * A vector does not know its length, lives in an arena, and does not change once it is handed on.
 * When memory runs out, a function sets arena->failed and gives NULL or, if its result is const,
 * &VECTOR_MISSING.
 */
#pragma once

#include "engine/base/simd.h"
#include "engine/values/number.h"

enum { BATCH_ROWS = 1024 };
enum row_flag { ROW_MISSING = 1, ROW_ODD = 2 };

struct vector {
    uint16_t type;    /* of the regular rows; VALUE_MISSING if there are none */
    uint16_t dialect; /* of their text */
    uint32_t scale;   /* of all `units`, for VALUE_DECIMAL */
    union {
        void *data;
        uint8_t *truths;    /* VALUE_BOOL */
        int64_t *units;     /* VALUE_DECIMAL; the seconds of VALUE_DATE and VALUE_TIME */
        int128 *wides;      /* VALUE_WIDE: decimals that 64 bits cannot hold at one scale */
        double *reals;      /* VALUE_DOUBLE */
        const char **texts; /* the other types that hold bytes */
    };
    union {
        uint32_t *sizes;  /* of `texts` */
        uint32_t *places; /* the decimal places as written, or NULL for `scale`; a wide's scale */
        uint32_t *nanos;  /* NULL if all are 0 */
    };
    uint8_t *flags;      /* a row_flag or 0 for each row; NULL if all are regular */
    struct value *cells; /* for the odd rows; NULL only if there are none */

    bool is_constant; /* all rows are the same */
    bool is_trimmed;  /* a decimal prints with no zeros at the end of its fraction */
    char bare_among;  /* if not 0: no text holds this, a quote or a line end; only missing ones are
                         empty */
    /* If set, row i is also entry codes[i] of this, which has fewer entries than there are rows. */
    const struct vector *dictionary;
    const uint16_t *codes;
    uint32_t entry_count;

    /* If set, `texts` and `sizes` are NULL until vector_spell() is called. */
    const struct deferred *deferred;

    /* For one that was read from text, where a user of it needs the text too. */
    const struct vector *written;
    /* What engine/vectors/read.h has made of it, so that it is parsed only once. */
    const struct vector *as_numbers, *as_times;

    uint32_t room; /* the rows that the arrays can hold */
    struct arena *arena;
};

/* Some rows of several columns. */
struct columns {
    const struct vector *const *items;
    uint32_t count, rows;
};

extern const struct vector VECTOR_MISSING;
/* Empty text with slack, for rows that are not regular. */
extern const char NO_TEXT[SLACK_BYTES];

static inline bool vector_has_bytes(const struct vector *vector)
{
    return vector->type >= VALUE_TEXT && vector->type != VALUE_WIDE;
}

static inline bool vector_is_text(const struct vector *vector)
{
    return vector->type == VALUE_TEXT || vector->type == VALUE_STRING;
}

static inline bool vector_is_time(const struct vector *vector)
{
    return vector->type == VALUE_DATE || vector->type == VALUE_TIME;
}

/* Whether `units` holds a whole number for every row. */
static inline bool vector_is_whole_numbers(const struct vector *vector)
{
    return vector->type == VALUE_DECIMAL && !vector->scale && !vector->flags;
}

static inline bool vector_is_exact(const struct vector *vector)
{
    return vector->type == VALUE_DECIMAL || vector->type == VALUE_WIDE;
}

static inline bool vector_is_number(const struct vector *vector)
{
    return vector_is_exact(vector) || vector->type == VALUE_DOUBLE;
}

static inline unsigned vector_flag(const struct vector *vector, size_t row)
{
    return vector->flags ? vector->flags[row] : 0;
}

void vector_spell_deferred(const struct vector *vector);

/* Call before using `texts` or `sizes` of a vector that was made elsewhere. Returns it. */
static inline const struct vector *vector_spell(const struct vector *vector)
{
    if (UNLIKELY(!vector->data))
        vector_spell_deferred(vector);
    return vector;
}

static inline struct text vector_text(const struct vector *vector, size_t row)
{
    vector_spell(vector);
    return (struct text){vector->texts[row], vector->sizes[row]};
}

/* A regular row of a vector of VALUE_DECIMAL or VALUE_WIDE, at whatever scale it is held. */
static inline struct exact vector_exact(const struct vector *vector, size_t row)
{
    return vector->type == VALUE_WIDE ? (struct exact){vector->wides[row], vector->places[row]}
                                      : (struct exact){vector->units[row], vector->scale};
}

/* A regular row of a vector of VALUE_DECIMAL, with the places that it prints with. */
ALWAYS_INLINE struct value vector_decimal(const struct vector *vector, size_t row)
{
    int64_t units = vector->units[row];
    uint32_t scale = vector->scale;
    if (vector->is_trimmed)
        for (; scale && units % 10 == 0; scale--)
            units /= 10;
    else if (vector->places && vector->places[row] != scale)
        return value_decimal(units / POWERS_OF_TEN[scale - vector->places[row]],
                             vector->places[row]);
    return value_decimal(units, scale);
}

struct value vector_other_cell(const struct vector *vector, size_t row);

/* Any row as a tagged value. */
ALWAYS_INLINE struct value vector_cell(const struct vector *vector, size_t row)
{
    if (vector_flag(vector, row))
        return vector->flags[row] & ROW_ODD ? vector->cells[row] : value_missing();
    if (vector_has_bytes(vector))
        return value_of_bytes(vector->type, vector_text(vector, row), vector->dialect);
    return vector->type == VALUE_DECIMAL ? vector_decimal(vector, row)
                                         : vector_other_cell(vector, row);
}

static inline bool columns_are_deferred(const struct columns *columns)
{
    bool is_any = false;
    for (uint32_t column = 0; column < columns->count; column++)
        is_any |= !columns->items[column]->data;
    return is_any;
}

/* Visits the odd rows, which are mostly few. */
uint32_t vector_next_odd(const struct vector *vector, uint32_t from, uint32_t count);
#define FOR_ODD_ROWS(row, vector, count)                                                           \
    for (uint32_t row = vector_next_odd(vector, 0, count); (row) < (count);                        \
         (row) = vector_next_odd(vector, (row) + 1, count))

/* All rows are regular and unset. It has `sizes` if its type needs them. */
struct vector *vector_new(enum value_type type, uint32_t count, struct arena *arena);
/* A vector that shares the other's values, and has flags and cells of its own. */
struct vector *vector_alias(const struct vector *vector, uint32_t count, struct arena *arena);
/* These give zeroed arrays when first asked. */
uint8_t *vector_need_flags(struct vector *vector);
uint32_t *vector_need_sizes(struct vector *vector);
/* Makes the row missing or odd, whatever the value's type. The arrays are left as they are. */
void vector_set_cell(struct vector *vector, uint32_t row, struct value value);
/* The same, but it also clears the row in the arrays. */
void vector_set_irregular(struct vector *vector, uint32_t row, struct value value);
/* Like that, but a value that fits the vector's type, dialect and scale makes a regular row. */
void vector_set(struct vector *vector, uint32_t row, struct value value);
/* Brings `units` that each have their own `places` to one scale, or else makes them wide. */
void vector_align(struct vector *vector, uint32_t count);

const struct vector *vector_constant(struct value value, uint32_t count, struct arena *arena);
/* Takes the type of the first value. The bytes are still borrowed. */
const struct vector *vector_of_cells(const struct value *cells, uint32_t count,
                                     struct arena *arena);
void vector_to_cells(const struct vector *vector, uint32_t count, struct value *out);
/* Row i is the vector's row rows[i]. */
const struct vector *vector_gather(const struct vector *vector, const uint16_t *rows,
                                   uint32_t count, struct arena *arena);
/* The same, but it remembers the entries, so that a function can run once for each. */
const struct vector *vector_of_dictionary(const struct vector *entries, uint32_t entry_count,
                                          const uint16_t *codes, uint32_t count,
                                          struct arena *arena);
