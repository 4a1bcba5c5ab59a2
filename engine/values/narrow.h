/* Which conversions lose nothing. */
#pragma once

#include "engine/values/number.h"

/* A double keeps any decimal of so many digits. */
enum { DOUBLE_SAFE_DIGITS = 15 };

/* Whether the nearest double prints as the same number. */
bool number_survives_as_double(struct value number);
/* Whether a decimal is what its nearest double prints as with so many digits, as by "%.17g". */
bool number_spells_double(struct value number);

/* value_narrow() for untyped text of any spelling. */
struct value value_narrow_any(struct value value, struct arena *arena);

/* Untyped text as the number, time or truth value that it spells, if that loses nothing. */
ALWAYS_INLINE struct value value_narrow(struct value value, struct arena *arena)
{
    struct value read;
    if (value.type != VALUE_TEXT)
        return value;
    if (value.size && number_read_short(value, &read)) {
        const char *digits = value.data + (value.data[0] == '-');
        bool has_leading_zero =
            (digits[0] == '0') & (digits + 1 < value.data + value.size) & is_digit(digits[1]);
        return has_leading_zero ? value : read;
    }
    return value_narrow_any(value, arena);
}
