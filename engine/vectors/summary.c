#include "engine/vectors/summary.h"

#include "engine/base/limits.h"
#include "engine/values/digits.h"
#include "engine/values/encoding.h"
#include "engine/values/number.h"
#include "engine/values/order.h"
#include "engine/vectors/read.h"

#include <stdio.h>
#include <unistr.h>
#include <uniwidth.h>

#define BIT(type) (1U << (type))

/* The seconds whose nanoseconds fit 64 bits. */
static const int64_t NEAR_SECONDS = INT64_MAX / 1000000000;

static void add_long(struct summary *summary, struct value number, uint32_t scale)
{
    if (number.type == VALUE_DECIMAL && !scale) {
        summary->has_long_integer = summary->has_long_integer || !number_survives_as_double(number);
    } else if (!(summary->long_fractions & FRACTION_EXACT) &&
               !(summary->long_fractions && number_spells_double(number)) &&
               !number_survives_as_double(number)) {
        summary->long_fractions |=
            number_spells_double(number) ? FRACTION_SPELLS_DOUBLE : FRACTION_EXACT;
    }
}

ALWAYS_INLINE void add_digits(struct summary *summary, struct value number, uint32_t digits,
                              uint32_t scale)
{
    if (UNLIKELY(digits > DOUBLE_SAFE_DIGITS))
        add_long(summary, number, scale);
    summary->whole_digits = MAX(summary->whole_digits, digits - MIN(digits, scale));
    summary->scale = MAX(summary->scale, scale);
}

ALWAYS_INLINE uint64_t magnitude(int64_t units)
{
    return units < 0 ? -(uint64_t)units : (uint64_t)units;
}

static enum column_type add_decimal(struct summary *summary, struct value number)
{
    add_digits(summary, number, digits_count(magnitude(number.units) | 1), number.scale);
    return number.scale ? COLUMN_DECIMAL : COLUMN_INTEGER;
}

static enum column_type add_wide(struct summary *summary, struct value number)
{
    struct exact exact;
    if (!exact_of(number, &exact))
        return COLUMN_TEXT;
    uint32_t digits = 1;
    for (int128 limit = 10; exact.units >= limit || exact.units <= -limit; limit *= 10)
        digits++;
    add_digits(summary, number, digits, exact.scale);
    return COLUMN_DECIMAL;
}

static enum column_type add_type(struct summary *summary, struct value value)
{
    switch (value.type) {
    case VALUE_BOOL:
        return COLUMN_BOOL;
    case VALUE_DECIMAL:
        return add_decimal(summary, value);
    case VALUE_WIDE:
        return add_wide(summary, value);
    case VALUE_DOUBLE:
        return COLUMN_DOUBLE;
    case VALUE_DATE:
    case VALUE_TIME:
        summary->has_nanos |= value.nanos % 1000 != 0;
        summary->has_far_time |= value.seconds < -NEAR_SECONDS || value.seconds >= NEAR_SECONDS;
        return value.type == VALUE_DATE ? COLUMN_DATE : COLUMN_TIME;
    case VALUE_NESTED:
        return COLUMN_NESTED;
    case VALUE_BYTES:
        return COLUMN_BYTES;
    default:
        return COLUMN_TEXT;
    }
}

/* `value` is shown; `read` is what it is ordered by. */
static void widen(struct extreme *extreme, int direction, struct value value, struct value read)
{
    if (read.type == VALUE_MISSING || (extreme->value.type != VALUE_MISSING &&
                                       order_compare(read, extreme->value) * direction <= 0))
        return;
    extreme->bytes.size = 0;
    struct value_room room;
    if (buffer_reserve(&extreme->bytes, 1))
        buffer_append_text(&extreme->bytes, value_text(value, &room));
    extreme->value = extreme->bytes.failed ? value_missing() : read;
    if (value_has_bytes(extreme->value))
        extreme->value.data = extreme->bytes.data;
}

static void add_range(struct summary *summary, struct value value, struct arena *scratch)
{
    struct value read = value, shown = value;
    if (value_is_text(value) &&
        text_read(value_bytes(value), value.dialect, scratch, &read) != READ_OK)
        read = value;
    if (value_is_number(read))
        shown = read = number_shortest(read);
    widen(&summary->min, -1, shown, read);
    widen(&summary->max, 1, shown, read);
}

static int check(const struct summary *summary, struct error *err)
{
    return summary->min.bytes.failed || summary->max.bytes.failed ? error_no_memory(err) : 0;
}

void summary_add_type(struct summary *summary, struct value value, struct arena *scratch)
{
    if (value.type == VALUE_MISSING || summary_is_marker(value) ||
        (value.type == VALUE_TEXT && summary->types & BIT(COLUMN_TEXT)))
        return;
    uint32_t type = BIT(add_type(summary, value_narrow(value, scratch)));
    summary->types |= type;
    summary->known_types |= value.type == VALUE_TEXT ? 0 : type;
}

KERNEL uint32_t count_flagged(const uint8_t *flags, size_t count, uint8_t wanted)
{
    uint32_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += (flags[i] & wanted) != 0;
    return found;
}

KERNEL uint64_t find_largest(const int64_t *units, size_t count)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = MAX(largest, magnitude(units[i]));
    return largest;
}

/* These two return the types of the regular rows, or 0 if the rows must be added one by one. */
static uint32_t add_decimals(struct summary *summary, const struct vector *vector, uint32_t count)
{
    uint32_t digits = digits_count(find_largest(vector->units, count) | 1);
    if (digits > DOUBLE_SAFE_DIGITS || (vector->is_trimmed && vector->scale))
        return 0;
    uint32_t least = vector->scale, most = vector->places ? 0 : vector->scale;
    for (uint32_t row = 0; vector->places && row < count; row++) {
        least = MIN(least, vector_flag(vector, row) ? least : vector->places[row]);
        most = MAX(most, vector_flag(vector, row) ? most : vector->places[row]);
    }
    /* The integer 0 has a digit. */
    uint32_t whole_digits = MAX(digits - MIN(digits, vector->scale), !least);
    summary->whole_digits = MAX(summary->whole_digits, whole_digits);
    summary->scale = MAX(summary->scale, most);
    return (least ? 0 : BIT(COLUMN_INTEGER)) | (most ? BIT(COLUMN_DECIMAL) : 0);
}

static uint32_t add_regular(struct summary *summary, const struct vector *vector, uint32_t count)
{
    if (vector->type == VALUE_DECIMAL)
        return add_decimals(summary, vector, count);
    if (vector->type == VALUE_TEXT || vector->type == VALUE_WIDE ||
        (vector->type == VALUE_STRING && vector->dialect & DIALECT_MEASURES) ||
        (vector_is_time(vector) && find_largest(vector->units, count) >= (uint64_t)NEAR_SECONDS))
        return 0;
    for (uint32_t row = 0; vector->type == VALUE_TIME && vector->nanos && row < count; row++)
        summary->has_nanos |= vector->nanos[row] % 1000 != 0;
    return BIT(add_type(summary, (struct value){.type = vector->type}));
}

static void add_types(struct summary *summary, const struct vector *vector, uint32_t count,
                      struct arena *scratch)
{
    bool is_untyped = vector->type == VALUE_TEXT;
    summary->missing += vector->flags ? count_flagged(vector->flags, count, ROW_MISSING) : 0;
    /* Among words, untyped text is text whatever it spells. */
    bool is_settled = is_untyped && summary->types & BIT(COLUMN_TEXT);
    if (is_untyped && !is_settled)
        vector = vector_read_measures(vector, count, scratch);
    FOR_ODD_ROWS (row, vector, count)
        summary_add_type(summary, vector->cells[row], scratch);
    if (is_settled || (vector->flags && count_flagged(vector->flags, count, UINT8_MAX) == count))
        return;
    uint32_t known_types = summary->known_types, types = add_regular(summary, vector, count);
    for (uint32_t row = 0; !types && row < count; row++)
        if (!vector_flag(vector, row))
            summary_add_type(summary, vector_cell(vector, row), scratch);
    summary->types |= types;
    summary->known_types = is_untyped ? known_types : summary->known_types | types;
}

int summary_add_vector(struct summary *summary, const struct vector *vector, uint32_t count,
                       enum summary_parts parts, struct arena *scratch, struct error *err)
{
    if (count)
        add_types(summary, vector, count, scratch);
    for (uint32_t row = 0; parts && row < count; row++) {
        struct value_room room;
        struct value value = vector_cell(vector, row);
        if (value.type == VALUE_MISSING)
            continue;
        if (parts & SUMMARY_WIDTH) {
            uint32_t width = text_show(value_text(value, &room), NULL);
            summary->width = MAX(summary->width, width);
        }
        if (parts & SUMMARY_RANGE && !summary_is_marker(value))
            add_range(summary, value, scratch);
    }
    return scratch->failed ? error_no_memory(err) : check(summary, err);
}

static void encode_extreme(const struct extreme *extreme, struct buffer *out)
{
    value_append(out, extreme->value);
    if (extreme->value.type != VALUE_MISSING)
        value_append(out, value_of_bytes(VALUE_STRING, buffer_text(&extreme->bytes), 0));
}

static void merge_extreme(struct extreme *extreme, int direction, const char **from)
{
    struct value read = value_decode(from);
    if (read.type != VALUE_MISSING)
        widen(extreme, direction, value_decode(from), read);
}

void summary_encode(const struct summary *summary, struct buffer *out)
{
    buffer_append(out, summary, offsetof(struct summary, min));
    encode_extreme(&summary->min, out);
    encode_extreme(&summary->max, out);
}

void summary_unite(struct summary *into, const struct summary *other)
{
    into->types |= other->types;
    into->known_types |= other->known_types;
    into->missing += other->missing;
    into->whole_digits = MAX(into->whole_digits, other->whole_digits);
    into->scale = MAX(into->scale, other->scale);
    into->width = MAX(into->width, other->width);
    into->has_nanos |= other->has_nanos;
    into->has_far_time |= other->has_far_time;
    into->has_long_integer |= other->has_long_integer;
    into->long_fractions |= other->long_fractions;
}

int summary_merge(struct summary *into, const char **from, struct error *err)
{
    struct summary later;
    memcpy(&later, *from, offsetof(struct summary, min));
    *from += offsetof(struct summary, min);
    summary_unite(into, &later);
    merge_extreme(&into->min, -1, from);
    merge_extreme(&into->max, 1, from);
    return check(into, err);
}

enum column_type summary_type(const struct summary *summary)
{
    const uint32_t exact = BIT(COLUMN_INTEGER) | BIT(COLUMN_DECIMAL);
    uint32_t types = summary->types;
    if (!types)
        return COLUMN_EMPTY;
    if (types & BIT(COLUMN_DECIMAL) && !(types & ~exact) &&
        summary->whole_digits + summary->scale <= LIMIT_DIGITS)
        return COLUMN_DECIMAL;
    if (types != BIT(COLUMN_DECIMAL) && !(types & (types - 1)))
        return (enum column_type)__builtin_ctz(types);
    if (!(types & ~(exact | BIT(COLUMN_DOUBLE))) && summary_fits_doubles(summary))
        return COLUMN_DOUBLE;
    return types == (BIT(COLUMN_DATE) | BIT(COLUMN_TIME)) ? COLUMN_TIME : COLUMN_TEXT;
}

bool summary_is_mixed(const struct summary *summary)
{
    return summary_type(summary) == COLUMN_TEXT && summary->known_types & ~BIT(COLUMN_TEXT);
}

bool summary_spells_doubles(const struct summary *summary)
{
    return (summary->types & ~(BIT(COLUMN_INTEGER) | BIT(COLUMN_DECIMAL))) == BIT(COLUMN_DOUBLE) &&
           !summary->has_long_integer && !(summary->long_fractions & FRACTION_EXACT);
}

const char *column_type_name(enum column_type type)
{
    static const char *const names[] = {
        [COLUMN_EMPTY] = "empty",     [COLUMN_BOOL] = "bool",     [COLUMN_INTEGER] = "integer",
        [COLUMN_DECIMAL] = "decimal", [COLUMN_DOUBLE] = "double", [COLUMN_DATE] = "date",
        [COLUMN_TIME] = "time",       [COLUMN_TEXT] = "text",     [COLUMN_NESTED] = "nested",
        [COLUMN_BYTES] = "bytes",
    };
    return names[type];
}

void summary_free(struct summary *summary)
{
    buffer_free(&summary->min.bytes);
    buffer_free(&summary->max.bytes);
}

uint32_t text_show(struct text text, struct buffer *out)
{
    uint32_t width = 0;
    for (size_t at = 0; at < text.size;) {
        ucs4_t character;
        char escape[8];
        struct text shown = {text.data + at, 0};
        shown.size = (size_t)u8_mbtouc(&character, (const uint8_t *)shown.data, text.size - at);
        at += shown.size;
        int cells = character ? uc_width(character, "UTF-8") : -1;
        if (cells < 0) {
            cells = character == '\n' ? snprintf(escape, sizeof escape, "\\n")
                    : character == '\t'
                        ? snprintf(escape, sizeof escape, "\\t")
                        : snprintf(escape, sizeof escape, "\\x%02x", (uint8_t)character);
            shown = text_of(escape);
        }
        width += (uint32_t)cells;
        if (out)
            buffer_append_text(out, shown);
    }
    return width;
}
